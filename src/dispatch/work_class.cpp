// work_class.cpp: gives each of the user's work classes a place in the scheduler's table, and takes unused ones back.
#include <gort/work_class.hpp>

#include <array>
#include <bitset>
#include <mutex>
#include <stdexcept>

#include "dispatch/work_class_names.hpp"
#include "os/memory.hpp"
#include "runtime/runtime.hpp"

namespace gort::detail {

namespace {

constexpr std::size_t longest_class_name = 100;
constexpr int largest_weight = 1'000'000;

struct alignas(64) class_label {
    std::array<char, longest_class_name + 1> name{};
    std::atomic<std::size_t> references{0};
};

constinit std::array<class_label, class_table::limit> labels{};
constinit std::mutex creation_mutex;

void check(const work_class_options& settings) {
    if (settings.weight < 1 || settings.weight > largest_weight) {
        throw std::invalid_argument("gort::work_class: a weight of " + std::to_string(settings.weight) +
                                    " is not from 1 to 1,000,000");
    }
    if (settings.max_procs < 0) throw std::invalid_argument("gort::work_class: max_procs is negative; 0 means no cap");
    if (settings.name.size() > longest_class_name)
        throw std::invalid_argument("gort::work_class: the name is longer than 100 bytes");
}

using class_set = std::bitset<class_table::limit>;

class_set classes_with_references() noexcept {
    class_set found;
    for (int index = 1; index < class_table::limit; ++index) found[index] = labels[index].references.load() != 0;
    return found;
}

class_set classes_with_members(runtime_state& runtime) {
    class_set found;
    const std::lock_guard keeps_mapped(runtime.pools.inspection_lock);
    runtime.pools.records.for_each([&](const goroutine& record) {
        if (record.state.load(std::memory_order_acquire) == activity::unused) return;
        found[peek(record.queue_key) & ~goroutine::holds_plain_lock] = true;
    });
    return found;
}

/// The records change during the search, which can miss a member that has just been started. But whoever started that
/// either held a reference beforehand, or is a member that the search finds, or is one that has ended meanwhile.
scheduling_class& find_unused_class(runtime_state& runtime) {
    for (;;) {
        for (int index = 1; index < class_table::limit; ++index)
            runtime.classes.at(index).member_has_ended.store(false);
        heavy_fence();  // A member that ends enters a section first. It sees that, or the search sees what it started.
        class_set in_use = classes_with_references();
        in_use |= classes_with_members(runtime);
        in_use |= classes_with_references();
        in_use[0] = true;
        if (in_use.all()) throw std::length_error("gort::work_class: 127 classes exist, which is the limit");
        for (int index = 1; index < class_table::limit; ++index) {
            scheduling_class& each = runtime.classes.at(index);
            if (!in_use[index] && !each.member_has_ended.load()) return each;
        }
    }
}

}  // namespace

void retain_class(std::uint8_t index) noexcept {
    ++labels[index].references;
}

void release_class(std::uint8_t index) noexcept {
    --labels[index].references;
}

std::string_view class_name(int index) noexcept {
    return index == 0 ? "default" : labels[index].name.data();
}

bool is_class_live(int index) noexcept {
    const scheduling_class& asked = the_runtime().classes.at(index);
    return index == 0 || labels[index].references.load() != 0 || asked.queued() != 0 ||
           asked.serving + asked.preempted_threads != 0;
}

}  // namespace gort::detail

gort::work_class::work_class(const work_class_options& settings) {
    using namespace detail;
    check(settings);
    runtime_state& runtime = the_runtime();
    class_table& classes = runtime.classes;
    const std::lock_guard guard(creation_mutex);
    // Nothing is charged until there is a class to share with.
    for (int index = 0; !classes.is_in_use() && index < runtime.processors.count(); ++index) {
        processor& each = runtime.processors.at(index);
        each.service.take_charge(each.activity.load.total(monotonic_now()));
    }
    const bool is_new = classes.count() < class_table::limit;
    scheduling_class& made =
        is_new ? *make_immortal<scheduling_class>("a work class", static_cast<std::uint8_t>(classes.count()))
               : find_unused_class(runtime);
    made.cap.store(settings.max_procs, std::memory_order_relaxed);
    made.share.reset(settings.weight, classes.clock);
    made.delays.clear();
    class_label& label = labels[made.index];
    const std::string name = settings.name.empty() ? "class " + std::to_string(made.index) : settings.name;
    label.name[name.copy(label.name.data(), longest_class_name)] = '\0';
    reference_ = class_reference(made.index);
    if (is_new) classes.add(made);
}
