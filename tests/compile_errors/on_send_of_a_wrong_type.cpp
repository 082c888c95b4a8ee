// error: on_send cannot make the channel's value
#include <gort/select.hpp>

int main() {
    gort::select(gort::on_send(gort::chan<int>(), "text"));
}
