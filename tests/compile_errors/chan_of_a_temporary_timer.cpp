// error: A temporary stops at once
#include <gort/time.hpp>

int main() {
    gort::timer(std::chrono::seconds(1)).chan().recv();
}
