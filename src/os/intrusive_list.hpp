// intrusive_list.hpp: a doubly linked list whose links lie in its items, so that it never allocates.
#pragma once

#include <cstddef>

namespace gort::detail {

template <class Item>
struct list_links {
    Item* next = nullptr;
    Item* previous = nullptr;
    bool is_linked = false;
};

template <class Item, list_links<Item> Item::* Links>
class intrusive_list {
public:
    Item* front() const noexcept { return front_; }
    std::size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return front_ == nullptr; }
    static Item* next(const Item& item) noexcept { return (item.*Links).next; }
    static bool contains(const Item& item) noexcept { return (item.*Links).is_linked; }

    void push_front(Item& item) noexcept { insert(item, nullptr, front_); }
    void push_back(Item& item) noexcept { insert(item, back_, nullptr); }

    /// Does nothing if the item is not on the list.
    void remove(Item& item) noexcept {
        list_links<Item>& links = item.*Links;
        if (!links.is_linked) return;
        (links.previous != nullptr ? (links.previous->*Links).next : front_) = links.next;
        (links.next != nullptr ? (links.next->*Links).previous : back_) = links.previous;
        links = {};
        --size_;
    }

    Item* pop_front() noexcept {
        Item* item = front_;
        if (item != nullptr) remove(*item);
        return item;
    }

private:
    void insert(Item& item, Item* before, Item* after) noexcept {
        item.*Links = {.next = after, .previous = before, .is_linked = true};
        (before != nullptr ? (before->*Links).next : front_) = &item;
        (after != nullptr ? (after->*Links).previous : back_) = &item;
        ++size_;
    }

    Item* front_ = nullptr;
    Item* back_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace gort::detail
