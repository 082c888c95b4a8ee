// selector.cpp: a select over cases that are kept in a table.
#include <stdexcept>
#include <string>

#include <gort/select.hpp>

namespace gort {

selector::selector() noexcept = default;
selector::~selector() = default;

selector::selector(selector&& other) noexcept {
    *this = std::move(other);
}

selector& selector::operator=(selector&& other) noexcept {
    entries_ = std::exchange(other.entries_, {});
    default_index_ = std::exchange(other.default_index_, std::nullopt);
    size_ = std::exchange(other.size_, 0);
    return *this;
}

std::size_t selector::add_entry(std::shared_ptr<entry> added, bool is_default) {
    if (is_default && default_index_) throw std::logic_error("gort::selector: a select takes at most one otherwise");
    const std::size_t index = entries_.size();
    entries_.push_back(std::move(added));
    if (is_default) default_index_ = index;
    ++size_;
    return index;
}

void selector::remove(std::size_t index) {
    if (index >= entries_.size()) throw std::out_of_range("gort::selector: there is no case " + std::to_string(index));
    if (default_index_ == index) default_index_.reset();
    if (std::exchange(entries_[index], nullptr) != nullptr) --size_;
}

void selector::clear() {
    *this = selector();
}

std::size_t selector::wait() {
    return wait(nullptr);
}

std::size_t selector::wait(const context& ctx) {
    return wait(&ctx);
}

std::size_t selector::wait(const context* ctx) {
    detail::select_operation operation = detail::selector_access::begin(*this, ctx);
    return detail::selector_access::finish(*this, ctx, operation, operation.run());
}

detail::select_operation detail::selector_access::begin(selector& cases, const context* ctx) {
    cases.slots_.resize(cases.entries_.size());
    select_fallback fallback;
    for (std::size_t index = 0; index < cases.entries_.size(); ++index) {
        cases.slots_[index].channel = nullptr;
        if (cases.entries_[index] != nullptr) cases.entries_[index]->describe(cases.slots_[index], fallback, index);
    }
    return {cases.slots_, fallback, ctx != nullptr ? limited_by(*ctx) : wait_limits{}};
}

std::size_t detail::selector_access::finish(selector& cases, const context* ctx, const select_operation& operation,
                                            wait_outcome outcome) {
    const std::size_t chosen = operation.chosen(ctx != nullptr ? unless_canceled(*ctx, outcome) : outcome);
    const std::shared_ptr<selector::entry> winner = cases.entries_[chosen];
    if (winner->is_single_use()) cases.remove(chosen);
    winner->finish();
    return chosen;
}

}  // namespace gort
