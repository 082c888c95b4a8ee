// error: cannot make the channel's value from this
#include <gort/chan.hpp>

int main() {
    gort::chan<int>().send("text");
}
