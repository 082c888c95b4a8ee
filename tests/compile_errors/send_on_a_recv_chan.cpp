// error: a recv_chan cannot send
#include <gort/chan.hpp>

int main() {
    gort::recv_chan<int>().send(1);
}
