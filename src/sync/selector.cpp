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
    slots_.resize(entries_.size());
    detail::select_fallback fallback;
    for (std::size_t index = 0; index < entries_.size(); ++index) {
        slots_[index].channel = nullptr;
        if (entries_[index] != nullptr) entries_[index]->describe(slots_[index], fallback, index);
    }
    detail::select_operation operation(slots_, fallback,
                                       ctx != nullptr ? detail::limited_by(*ctx) : detail::wait_limits{});
    const detail::wait_outcome outcome = operation.run();
    const std::size_t chosen = operation.chosen(ctx != nullptr ? detail::unless_canceled(*ctx, outcome) : outcome);
    const std::shared_ptr<entry> winner = entries_[chosen];
    if (winner->is_single_use()) remove(chosen);
    winner->finish();
    return chosen;
}

}  // namespace gort
