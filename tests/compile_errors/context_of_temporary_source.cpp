// error: deleted
#include <gort/context.hpp>

int main() {
    const gort::context ctx = gort::with_cancel(gort::background()).context();
}
