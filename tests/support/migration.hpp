// migration.hpp: makes a goroutine come back from a park on another thread.
#pragma once

#include <unistd.h>

#include <future>

#include <gort/gort.hpp>

namespace gort::test {

class migration {
public:
    /// Parks, while another goroutine tries to take over the thread. True if the caller came back elsewhere.
    bool attempt() {
        const pid_t before = gettid();
        const chan<void> occupied(1);
        std::promise<void> caller_is_back;
        squatters_.go([occupied, back = caller_is_back.get_future()] {
            blocking([&] {
                occupied.send();
                back.wait();
            });
        });
        occupied.recv();
        caller_is_back.set_value();
        return gettid() != before;
    }

    /// Never returns to a goroutine that has to stay on its thread.
    void force() {
        while (!attempt()) {
        }
    }

private:
    wait_group squatters_;
};

}  // namespace gort::test
