// debug_page.cpp: the text of /debug/gort, which loads nothing but its own data.
//
// Invariant: what the program says reaches the document only as text nodes, never as markup.
#include "http/debug_routes.hpp"

const std::string_view gort::detail::debug_routes::live_page = R"page(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>gort</title>
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2028; --soft: #5b6472; --rule: #dde1e7;
        --first: #1668c7; --second: #b85200; --third: #17795b; --alarm: #c01c28 }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151a; --card: #1b2028; --ink: #e6e9ee; --soft: #9aa4b2; --rule: #323a46;
          --first: #62a8ff; --second: #ffa552; --third: #4fd1a5; --alarm: #ff7b82 }
}
* { box-sizing: border-box }
body { margin: 0 auto; padding: 16px 20px; max-width: 1400px; background: var(--page); color: var(--ink);
       font: 14px/1.4 system-ui, sans-serif; font-variant-numeric: tabular-nums }
header, .bar { display: flex; flex-wrap: wrap; align-items: baseline; gap: 6px 16px }
h1 { font-size: 20px; margin: 0 } h2 { font-size: 15px; margin: 18px 0 8px } h3 { font-size: 13px; margin: 0 }
nav { margin-left: auto; display: flex; flex-wrap: wrap; gap: 14px; align-items: baseline } a { color: var(--first) }
button, input { font: inherit; color: inherit; background: var(--card); border: 1px solid var(--soft);
                border-radius: 5px; padding: 3px 10px }
input { width: min(340px, 100%) }
.soft { color: var(--soft) } #problem { color: var(--alarm) }
.grid { display: grid; gap: 10px; grid-template-columns: repeat(auto-fit, minmax(min(var(--least), 100%), 1fr)) }
#totals { --least: 140px; margin-top: 12px } #processors { --least: 260px } #charts { --least: 340px }
.card, details { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 8px 12px }
.figure { font-size: 22px; font-weight: 600 }
.card .bar, .axis { font-size: 12px; gap: 0 10px } .axis { display: flex; justify-content: space-between }
svg { display: block; width: 100%; height: 64px; margin-top: 4px; border-bottom: 1px solid var(--rule) }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5; vector-effect: non-scaling-stroke }
polygon { fill: currentColor; opacity: .14 } rect { fill: currentColor }
.series0 { color: var(--first) } .series1 { color: var(--second) } .series2 { color: var(--third) }
details { margin-bottom: 6px } summary { cursor: pointer; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
summary > * { margin-right: 12px } .count { display: inline-block; min-width: 4em; text-align: right }
.status { display: inline-block; min-width: 11em; color: var(--third) }
.name { border: 1px solid var(--rule); border-radius: 4px; padding: 0 5px; margin-right: 5px; unicode-bidi: isolate }
code, .frames { font: 12px/1.5 ui-monospace, monospace }
.frames { margin: 6px 0 2px 22px; overflow-wrap: anywhere } .frames .soft { margin-left: 2em }
</style>
<header>
  <h1>gort</h1><span id="program" class="soft"></span><span id="problem" role="alert"></span>
  <nav><a href="pprof/">profiles</a><a href="pprof/trace?seconds=1">trace 1 s</a>
    <a href="pprof/goroutine?debug=2">full dump</a><button id="pause">Pause</button></nav>
</header>
<div id="totals" class="grid"></div>
<h2>Processors</h2><div id="processors" class="grid"></div>
<h2>Scheduler</h2><div id="charts" class="grid"></div>
<div class="bar"><h2>Goroutines by stack</h2>
  <input id="filter" type="search" aria-label="Filter" placeholder="Filter by name, status, function or file">
  <span id="matches" class="soft"></span></div>
<div id="groups"></div>
<script>
"use strict";
const longestSpan = 60e6;  // The microseconds that a chart shows at most.
const byId = id => document.getElementById(id);
let readings = [];
let isPaused = false;

// Strings among the children become text nodes.
function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), {className});
  node.append(...children);
  return node;
}
function draw(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const short = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3}).format;
const whole = new Intl.NumberFormat("en", {maximumFractionDigits: 0}).format;
const percent = share => Math.round(100 * share) + "%";
const duration = us => us < 1e3 ? us + " \u00b5s" : us < 1e6 ? whole(us / 1e3) + " ms" : short(us / 1e6) + " s";
const sum = numbers => numbers.reduce((total, each) => total + each, 0);

// A series takes its value from a reading and the one before.
const level = key => now => now[key];
const rate = key => (now, before) => Math.round((now[key] - before[key]) * 1e6 / (now.time - before.time));
const delaysBetween = (now, before) => now.delays.map((count, bucket) => count - before.delays[bucket]);
function quantile(counts, fraction) {
  let left = fraction * sum(counts);
  return left > 0 ? 2 ** counts.findIndex(count => (left -= count) <= 0) : 0;
}
const delay = fraction => (now, before) => quantile(delaysBetween(now, before), fraction);

function card(title, legend, shapes, axis) {
  const picture = draw("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title}, ...shapes);
  return make("div", "card", make("div", "bar", make("h3", "", title), ...legend), picture,
              make("div", "axis soft", ...axis.map(text => make("span", "", text))));
}

// Series share a scale, except those that bring their own top.
function chart(title, format, ...series) {
  const shown = readings.slice(1), end = readings.at(-1).time;
  const span = Math.min(Math.max(end - shown[0].time, 10e6), longestSpan);
  const values = series.map(each => shown.map((now, index) => each.of(now, readings[index])));
  const peak = Math.max(0, ...values.filter((_, index) => !series[index].top).flat());
  const xs = shown.map(now => 100 - 100 * (end - now.time) / span);
  const shapes = series.map((each, index) => {
    const line = values[index].map((value, at) => `${xs[at]},${100 - 96 * value / (each.top ?? (peak || 1))}`).join(" ");
    const area = index === 0 ? [draw("polygon", {points: `${xs[0]},100 ${line} 100,100`})] : [];
    return draw("g", {class: "series" + index}, ...area, draw("polyline", {points: line}));
  });
  const legend = series.map((each, index) =>
    make("span", "series" + index, each.name + " ", make("b", "", (each.format ?? format)(values[index].at(-1)))));
  const scaled = series.some(each => each.top) ? series.at(-1).name + " " : "";
  return card(title, legend, shapes, [whole(span / 1e6) + " s ago", `(${scaled}peak ${format(peak)})`, "now"]);
}

function processorChart(index) {
  const own = reading => reading.processors[index];
  const load = (now, before) => own(now) && own(before) ?
    Math.min(Math.max((own(now).busy - own(before).busy) / (now.time - before.time), 0), 1) : 0;
  return chart("P" + index, short, {name: "load", of: load, top: 1, format: percent},
               {name: "queue", of: now => own(now)?.queued ?? 0});
}

function delayHistogram() {
  const counts = delaysBetween(readings.at(-1), readings[0]), tallest = Math.max(1, ...counts);
  const width = 100 / counts.length;
  const bars = counts.map((count, bucket) => {
    const height = count ? Math.max(96 * count / tallest, 2) : 0;
    return draw("rect", {class: "series0", x: bucket * width, y: 100 - height, width: 0.85 * width, height},
                draw("title", {}, `${whole(count)} under ${duration(2 ** bucket)}`));
  });
  const last = counts.length - 1;
  return card("Delays in the last minute", [make("span", "soft", whole(sum(counts)) + " samples")], bars,
              [0, 0.25, 0.5, 0.75, 1].map(place => duration(2 ** Math.round(place * last))));
}

function showScheduler(now) {
  if (readings.length && readings.at(-1).pid !== now.pid) readings = [];
  readings.push(now);
  while (readings.length > 2 && now.time - readings[1].time > longestSpan) readings.shift();
  document.title = "gort: " + now.program;
  byId("program").textContent = `${now.program}, pid ${now.pid}`;
  if (readings.length < 2) return;
  const worst = delay(0.99)(now, readings[0]);
  byId("totals").replaceChildren(...Object.entries({
    "Goroutines": whole(now.goroutines), "Runnable": whole(now.runnable), "Threads": whole(now.threads),
    "Switches a second": short(rate("switches")(now, readings.at(-2))),
    "99% of delays under": worst ? duration(worst) : "none", "Stack address space": whole(now.stack_bytes / 2 ** 20) + " MiB",
  }).map(([name, figure]) => make("div", "card", make("div", "soft", name), make("div", "figure", figure))));
  byId("processors").replaceChildren(...now.processors.map((_, index) => processorChart(index)));
  byId("charts").replaceChildren(
    chart("Goroutines", short, {name: "all", of: level("goroutines")}, {name: "runnable", of: level("runnable")},
          {name: "global queue", of: level("global_queue")}),
    chart("Threads", short, {name: "all", of: level("threads")}, {name: "preempted", of: level("preempted_threads")},
          {name: "idle", of: level("idle_threads")}),
    chart("Scheduling delay", duration, {name: "median", of: delay(0.5)}, {name: "99%", of: delay(0.99)}),
    chart("Each second", short, {name: "switches", of: rate("switches")}, {name: "started", of: rate("started")}),
    chart("Each second", short, {name: "steals", of: rate("steals")}, {name: "preemptions", of: rate("preemptions")},
          {name: "hand-offs", of: rate("handoffs")}),
    delayHistogram());
}

const opened = new Set();
function describeGroup(group) {
  const lines = (frame, prefix = "") => [make("div", "", prefix + (frame.function || "?")),
                                         make("div", "soft", frame.file + (frame.line ? ":" + frame.line : ""))];
  const top = group.stack.find(frame => frame.own) ?? group.creator;
  const names = [...group.names.map(name => make("span", "name", name)), ...(group.more_names ? ["\u2026"] : [])];
  const waited = group.waited > 1 ? `, up to ${whole(group.waited)} s` : "";
  const node = make("details", "",
    make("summary", "", make("b", "count", whole(group.count)), make("span", "status", group.status + waited),
         ...(names.length ? [make("span", "", ...names)] : []), make("code", "", top.function || top.file)),
    make("div", "frames", ...group.stack.flatMap(frame => lines(frame)), ...lines(group.creator, "created by ")));
  const key = JSON.stringify([group.status, group.stack, group.creator]);
  node.open = opened.has(key);
  node.addEventListener("toggle", () => node.open ? opened.add(key) : opened.delete(key));
  return node;
}

function showGoroutines(all) {
  const cut = all.groups.length < all.stacks ? `, of which the largest ${all.groups.length} are shown` : "";
  byId("matches").textContent =
    `${whole(all.matching)} of ${whole(all.total)}, in ${whole(all.stacks)} group${all.stacks === 1 ? "" : "s"}${cut}`;
  byId("groups").replaceChildren(...all.groups.map(describeGroup));
}

// `interval` gives the pause after an answer, from the milliseconds that the answer took.
// Returns a function that asks at once, or as soon as the question under way has been answered.
function poll(query, show, interval, isWanted = () => true) {
  let timer, isAsking = false, isStale = false;
  async function ask(isForced) {
    if (isAsking) return void (isStale = true);
    clearTimeout(timer);
    isAsking = true;
    const start = performance.now();
    try {
      if (isForced || (!isPaused && !document.hidden && isWanted())) {
        const answer = await fetch("?" + new URLSearchParams(query()));
        if (!answer.ok) throw new Error("status " + answer.status);
        show(await answer.json());
        byId("problem").textContent = "";
      }
    } catch (failure) {
      byId("problem").textContent = `No answer from the program (${failure.message}). Trying again.`;
    }
    isAsking = false;
    timer = setTimeout(ask, isStale ? 0 : interval(performance.now() - start), isStale);
    isStale = false;
  }
  ask(true);
  return () => ask(true);
}

const filter = byId("filter");
filter.value = new URLSearchParams(location.search).get("filter") ?? "";
poll(() => ({data: "scheduler"}), showScheduler, () => readings.length === 1 ? 200 : 1000);
// A new list would take away a selection that is about to be copied.
const isUnselected = () => getSelection().isCollapsed || !byId("groups").contains(getSelection().anchorNode);
// Walking many stacks takes time, which this keeps to a tenth of a core.
const askForGoroutines = poll(() => ({data: "goroutines", filter: filter.value}), showGoroutines,
                              taken => Math.max(3000, 10 * taken), isUnselected);
let typing;
filter.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", "?" + new URLSearchParams({filter: filter.value}));
    askForGoroutines();
  }, 200);
});
byId("pause").addEventListener("click", event => {
  isPaused = !isPaused;
  event.target.textContent = isPaused ? "Resume" : "Pause";
});
</script>
</html>
)page";
