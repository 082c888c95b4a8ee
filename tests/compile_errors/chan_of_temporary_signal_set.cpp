// error: deleted
#include <gort/signal_set.hpp>

int main() {
    gort::signal_set({SIGINT}).chan().recv();
}
