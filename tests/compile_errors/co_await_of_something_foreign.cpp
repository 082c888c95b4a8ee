// error: a task can await only another task
#include <gort/co/task.hpp>

gort::co::task<void> foreign() {
    co_await std::suspend_always{};
}
