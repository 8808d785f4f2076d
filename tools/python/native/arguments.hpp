// A Python call's arguments, sorted by their use. function.cpp makes them, and a Call reads them.
#pragma once

#include <span>
#include <string_view>

#include "tools/python/native/array.hpp"

namespace accy::python {

struct Keyword {
  std::string_view name;
  nb::handle value;
};

// What a Python function was called with. The caller keeps all of it alive.
struct Arguments {
  std::span<const nb::handle> inputs;
  nb::handle out;  // None, an array, or a tuple of those
  nb::handle dtype;
  std::span<const Keyword> keywords;
};

}  // namespace accy::python
