// An op that is made by its name, and whose fields are set by theirs. All that it knows of either
// comes from the op's own description, so a new op or field needs no change here.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "accy/accy.h"
#include "runtime/family.hpp"

struct accy_op {
  explicit accy_op(const accy::Family::Info& info);
  accy_op(const accy_op&) = delete;
  accy_op& operator=(const accy_op&) = delete;

  accy::OpView view() const { return {info_.name, values_}; }

  // Each refuses an unknown field, and a value that the field cannot hold.
  void set_int(std::string_view name, std::int64_t value);
  void set_number(std::string_view name, accy::Scalar value);
  void set_text(std::string_view name, std::string_view value);
  void set_ints(std::string_view name, accy::Integers items);
  void reset(std::string_view name);

 private:
  // What a field's value views.
  struct Contents {
    std::string text;
    std::vector<std::int64_t> integers;
  };

  std::size_t find(std::string_view name) const;
  [[noreturn]] void refuse_value(std::size_t field, std::string_view value) const;

  const accy::Family::Info& info_;
  std::vector<accy::FieldValue> values_;
  std::vector<Contents> contents_;
};
