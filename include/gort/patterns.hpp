// patterns.hpp: the stages of a pipeline.
//
// Each takes a `group` or a `context` first, after any `options`. It owns its range and its function, never parks, and
// closes its outputs when its input ends or at the moment when it is cancelled. Then its goroutines end, and the values
// that they held are destroyed. Inputs are `chan` or `recv_chan`.
//
// With a group, `wait()` throws a stage's exception, or `std::system_error(ctx.err())` if one was cut short. With a
// context, check `ctx.err()` after the last value; a stage's exception is then an uncaught one.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <gort/detail/ordered_transform.hpp>
#include <gort/detail/stage.hpp>
#include <gort/select.hpp>

namespace gort {

namespace detail {

/// A range whose elements are const when it is, as a container's are, and those of a view of one are not.
template <class Range>
concept owns_elements =
    std::ranges::range<const Range> &&
    !std::is_same_v<std::ranges::range_reference_t<Range>, std::ranges::range_reference_t<const Range>>;

template <class Range, class T>
void send_all(Range& range, const send_chan<T>& output) {
    for (auto position = std::ranges::begin(range); position != std::ranges::end(range); ++position) {
        if constexpr (owns_elements<Range> || !std::is_constructible_v<T, std::ranges::range_reference_t<Range>>) {
            output.send(static_cast<T>(std::ranges::iter_move(position)));
        } else {
            output.send(static_cast<T>(*position));
        }
    }
}

}  // namespace detail

/// Calls `function(send_chan<T>)` in a goroutine, and closes the channel when that returns. Once the stage is
/// cancelled a send throws `closed_channel`, which the function should let pass. Its other waits need the context.
template <class T, class Function>
[[nodiscard]] recv_chan<T> produce(const options& settings, detail::stage_owner owner, Function&& function) {
    const auto shared = detail::stage::make(owner);
    const chan<T> output = shared->make_channel<T>();
    detail::start_in(shared, settings, std::forward<Function>(function), send_chan<T>(output));
    return output;
}

template <class T, class Function>
[[nodiscard]] recv_chan<T> produce(detail::stage_owner owner, Function&& function) {
    return gort::produce<T>(options{}, owner, std::forward<Function>(function));
}

/// Fan-in: the values of a range of channels, on one. Those of each input keep their order.
template <std::ranges::input_range Inputs>
    requires detail::is_channel<std::ranges::range_value_t<Inputs>>
[[nodiscard]] auto merge(const options& settings, detail::stage_owner owner, Inputs&& inputs) {
    using value = detail::value_of_channel<std::ranges::range_value_t<Inputs>>;
    const auto shared = detail::stage::make(owner);
    const chan<value> output = shared->make_channel<value>();
    for (const auto& input : inputs) detail::start_relay<value>(shared, settings, input, output);
    return recv_chan<value>(output);
}

template <std::ranges::input_range Inputs>
    requires detail::is_channel<std::ranges::range_value_t<Inputs>>
[[nodiscard]] auto merge(detail::stage_owner owner, Inputs&& inputs) {
    return gort::merge(options{}, owner, std::forward<Inputs>(inputs));
}

/// The same, for `merge(g, {a, b})`.
template <detail::is_channel Input>
[[nodiscard]] auto merge(const options& settings, detail::stage_owner owner, std::initializer_list<Input> inputs) {
    return gort::merge(settings, owner, std::span(inputs));
}

template <detail::is_channel Input>
[[nodiscard]] auto merge(detail::stage_owner owner, std::initializer_list<Input> inputs) {
    return gort::merge(options{}, owner, inputs);
}

/// The same, for `merge(g, a, b)`, where some may be a `chan` and others a `recv_chan`.
template <detail::is_channel First, detail::is_channel... Rest>
    requires(sizeof...(Rest) > 0)
[[nodiscard]] auto merge(const options& settings, detail::stage_owner owner, const First& first, const Rest&... rest) {
    using input = recv_chan<detail::value_of_channel<First>>;
    return gort::merge(settings, owner, {input(first), input(rest)...});
}

template <detail::is_channel First, detail::is_channel... Rest>
    requires(sizeof...(Rest) > 0)
[[nodiscard]] auto merge(detail::stage_owner owner, const First& first, const Rest&... rest) {
    return gort::merge(options{}, owner, first, rest...);
}

/// The elements of a range, which may be endless. The range is copied or moved; a view still refers to what it did.
/// A cancellation takes effect between elements.
template <std::ranges::input_range Range>
[[nodiscard]] auto generate(const options& settings, detail::stage_owner owner, Range&& range) {
    using stored = std::remove_cvref_t<Range>;
    if constexpr (std::is_array_v<stored>) {
        return gort::generate(settings, owner, std::to_array(std::forward<Range>(range)));
    } else if constexpr (detail::is_channel<stored>) {
        return gort::merge(settings, owner, {range});
    } else {
        using value = std::ranges::range_value_t<stored>;
        return gort::produce<value>(
            settings, owner, [owned = stored(std::forward<Range>(range))](const send_chan<value>& output) mutable {
                detail::send_all(owned, output);
            });
    }
}

template <std::ranges::input_range Range>
[[nodiscard]] auto generate(detail::stage_owner owner, Range&& range) {
    return gort::generate(options{}, owner, std::forward<Range>(range));
}

/// The same, for `generate(g, {1, 2, 3})`. The values are copied.
template <class T>
[[nodiscard]] recv_chan<T> generate(const options& settings, detail::stage_owner owner,
                                    std::initializer_list<T> values) {
    return gort::generate(settings, owner, std::vector<T>(values));
}

template <class T>
[[nodiscard]] recv_chan<T> generate(detail::stage_owner owner, std::initializer_list<T> values) {
    return gort::generate(options{}, owner, values);
}

/// `function(value)` for each value, in the input's order. Up to `workers` calls of the one function run at once, and
/// then the stage reads up to four values ahead for each worker. Throws `std::invalid_argument` without a worker.
template <detail::is_channel Input, class Function>
[[nodiscard]] auto transform(const options& settings, detail::stage_owner owner, const Input& input,
                             Function&& function, detail::given_count workers = 1) {
    using value = detail::value_of_channel<Input>;
    using mapping = detail::element_function<value, std::decay_t<Function>>;
    static_assert(mapping::is_callable,
                  "gort: transform's function cannot be called with the input's value as an rvalue");
    if constexpr (mapping::is_callable) {
        const std::size_t count = workers.checked(1, "gort::transform: the number of workers");
        return detail::start_transform<value>(settings, owner, input, mapping{std::forward<Function>(function)}, count);
    } else {
        return recv_chan<value>();
    }
}

template <detail::is_channel Input, class Function>
[[nodiscard]] auto transform(detail::stage_owner owner, const Input& input, Function&& function,
                             detail::given_count workers = 1) {
    return gort::transform(options{}, owner, input, std::forward<Function>(function), workers);
}

/// Each value to one of `count` outputs: the one whose reader has waited longest. They are handles to one channel, so
/// an output that nobody reads holds nothing back. Throws `std::invalid_argument` without an output.
template <detail::is_channel Input>
[[nodiscard]] auto fan_out(const options& settings, detail::stage_owner owner, const Input& input,
                           detail::given_count count) {
    std::vector<recv_chan<detail::value_of_channel<Input>>> outputs(
        count.checked(1, "gort::fan_out: the number of outputs"));
    outputs.assign(outputs.size(), gort::merge(settings, owner, {input}));
    return outputs;
}

template <detail::is_channel Input>
[[nodiscard]] auto fan_out(detail::stage_owner owner, const Input& input, detail::given_count count) {
    return gort::fan_out(options{}, owner, input, count);
}

/// A copy of each value to all of `count` outputs, which may be read in any order. Each holds one value, so the slowest
/// reader sets the pace. Throws `std::invalid_argument` without an output.
template <detail::is_channel Input>
[[nodiscard]] auto tee(const options& settings, detail::stage_owner owner, const Input& input,
                       detail::given_count count) {
    using value = detail::value_of_channel<Input>;
    std::vector<chan<value>> outputs(count.checked(1, "gort::tee: the number of outputs"), nullptr);
    const auto shared = detail::stage::make(owner);
    for (chan<value>& output : outputs) output = shared->make_channel<value>(1);
    detail::start_in(shared, settings, [&ctx = shared->ctx, source = recv_chan<value>(input), outputs] {
        detail::for_each_value(ctx, source, [&](detail::element_of<value>&& next) {
            for (std::size_t index = 0; index + 1 < outputs.size(); ++index) outputs[index].send(std::as_const(next));
            outputs.back().send(std::move(next));
        });
    });
    return std::vector<recv_chan<value>>(outputs.begin(), outputs.end());
}

template <detail::is_channel Input>
[[nodiscard]] auto tee(detail::stage_owner owner, const Input& input, detail::given_count count) {
    return gort::tee(options{}, owner, input, count);
}

}  // namespace gort
