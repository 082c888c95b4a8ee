// precompiled.hpp: the headers that nearly every test includes, compiled once. A test still includes what it uses.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <mutex>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <shared_mutex>
#include <span>
#include <thread>

#include <gort/gort.hpp>
