// Ops: what there are, setting their fields, and their outputs.
#include "runtime/api/c/op.hpp"

#include <algorithm>
#include <deque>

#include "accy/outputs.hpp"
#include "runtime/api/c/structs.hpp"
#include "runtime/api/c/tensors.hpp"
#include "runtime/api/ops.hpp"
#include "runtime/call/field_text.hpp"

namespace accy::c {
namespace {

// How C sees each alternative of FieldValue. A new one does not compile until it is added.
struct KindOf {
  accy_field_kind operator()(bool) const { return ACCY_FIELD_BOOL; }
  accy_field_kind operator()(std::int64_t) const { return ACCY_FIELD_INT; }
  accy_field_kind operator()(Scalar) const { return ACCY_FIELD_SCALAR; }
  accy_field_kind operator()(std::string_view) const { return ACCY_FIELD_TEXT; }
  accy_field_kind operator()(Integers) const { return ACCY_FIELD_INTS; }
  accy_field_kind operator()(std::monostate) const { return ACCY_FIELD_SCALAR; }
};

accy_field_kind kind_of(const FieldInfo& field) {
  return field.choices.empty() ? std::visit(KindOf{}, field.default_value) : ACCY_FIELD_CHOICE;
}

std::string what_it_takes(const FieldInfo& field) {
  switch (kind_of(field)) {
    case ACCY_FIELD_BOOL: return "0 or 1, from accy_op_set_int";
    case ACCY_FIELD_INT: return "an integer, from accy_op_set_int";
    case ACCY_FIELD_SCALAR:
      return "a number, from accy_op_set_real, accy_op_set_complex or accy_op_set_int";
    case ACCY_FIELD_TEXT: return "text, from accy_op_set_text";
    case ACCY_FIELD_INTS: return "a list, from accy_op_set_ints";
    default:
      return formatted("one of {}, from accy_op_set_text",
                       joined({field.choices.begin(), field.choices.end()}));
  }
}

// The descriptions of the ops in C's form, with text that ends in a null.
class Descriptions {
 public:
  struct Op {
    const Family::Info* source;
    accy_op_info info;
    std::vector<accy_field_info> fields{};
  };

  Descriptions() {
    for (const Family::Info* op : detail::describe_ops()) {
      ops_.push_back({op, {0, keep(op->name), keep(op->summary), op->fields.size()}});
      for (const FieldInfo& field : op->fields) ops_.back().fields.push_back(describe(field));
    }
  }

  std::size_t count() const { return ops_.size(); }

  const Op& at(std::size_t index) const {
    if (index >= count()) refuse("op is {}, but there are {} ops", index, count());
    return ops_[index];
  }

  const Family::Info& find(std::string_view name) const {
    for (const Op& op : ops_) {
      if (op.source->name == name) return *op.source;
    }
    std::vector<std::string> names;
    names.reserve(count());
    for (const Op& op : ops_) names.emplace_back(op.source->name);
    refuse("there is no op {}; the ops are {}", in_quotes(name), joined(names));
  }

 private:
  const char* keep(std::string_view text) { return texts_.emplace_back(text).c_str(); }

  accy_field_info describe(const FieldInfo& field) {
    std::vector<const char*>& choices = choices_.emplace_back();
    for (const std::string_view choice : field.choices) choices.push_back(keep(choice));
    return {.struct_size = 0,
            .name = keep(field.name),
            .help = keep(field.help),
            .default_text = keep(field_text(field, field.default_value)),
            .choices = choices.data(),
            .choice_count = static_cast<std::int32_t>(choices.size()),
            .kind = kind_of(field)};
  }

  std::vector<Op> ops_;
  // Deques, whose elements stay where they are.
  std::deque<std::string> texts_;
  std::deque<std::vector<const char*>> choices_;
};

// Leaked, since static destructors may still call accy.
const Descriptions& descriptions() {
  static const auto* const all = new Descriptions;
  return *all;
}

// At load, so that neither a fork nor a lack of memory can come in the middle of it later.
[[gnu::constructor]] void make_descriptions() { descriptions(); }

accy_output to_output(const Tensor& tensor) {
  const detail::TypeInfo& type = detail::type_info(tensor.dtype());
  accy_output output{};
  output.bytes = tensor.size() / type.block_elements * type.block_bytes;
  output.dtype = static_cast<accy_dtype>(tensor.dtype());
  output.rank = tensor.rank();
  std::ranges::copy(tensor.shape(), output.shape);
  return output;
}

}  // namespace
}  // namespace accy::c

using namespace accy;
using namespace accy::c;

accy_op::accy_op(const Family::Info& info) : info_(info), contents_(info.fields.size()) {
  for (const FieldInfo& field : info.fields) values_.push_back(field.default_value);
}

std::size_t accy_op::find(std::string_view name) const {
  const auto found = std::ranges::find(info_.fields, name, &FieldInfo::name);
  if (found != info_.fields.end()) return found - info_.fields.begin();
  std::vector<std::string> names;
  names.reserve(info_.fields.size());
  for (const FieldInfo& field : info_.fields) names.emplace_back(field.name);
  refuse("{} has no field {}; it has {}", info_.name, in_quotes(name),
         names.empty() ? "none" : joined(names));
}

void accy_op::refuse_value(std::size_t field, std::string_view value) const {
  const FieldInfo& info = info_.fields[field];
  refuse("{} of {} cannot be {}: it takes {}", info.name, info_.name, value, what_it_takes(info));
}

void accy_op::set_int(std::string_view name, std::int64_t value) {
  const std::size_t field = find(name);
  const accy_field_kind kind = kind_of(info_.fields[field]);
  if (kind == ACCY_FIELD_INT) {
    values_[field] = value;
  } else if (kind == ACCY_FIELD_SCALAR) {
    values_[field] = Scalar(value);
  } else if (kind == ACCY_FIELD_BOOL && (value == 0 || value == 1)) {
    values_[field] = value == 1;
  } else {
    refuse_value(field, std::to_string(value));
  }
}

void accy_op::set_number(std::string_view name, Scalar value) {
  const std::size_t field = find(name);
  if (kind_of(info_.fields[field]) != ACCY_FIELD_SCALAR) {
    refuse_value(field, value.imag() == 0 ? "a real number" : "a complex number");
  }
  values_[field] = value;
}

void accy_op::set_text(std::string_view name, std::string_view value) {
  const std::size_t field = find(name);
  const FieldInfo& info = info_.fields[field];
  if (kind_of(info) == ACCY_FIELD_TEXT) {
    values_[field] = std::string_view(contents_[field].text.assign(value));
    return;
  }
  const auto choice = std::ranges::find(info.choices, value);
  if (choice == info.choices.end()) refuse_value(field, in_quotes(value));
  values_[field] = std::int64_t{choice - info.choices.begin()};
}

void accy_op::set_ints(std::string_view name, Integers items) {
  const std::size_t field = find(name);
  if (kind_of(info_.fields[field]) != ACCY_FIELD_INTS) refuse_value(field, "a list");
  contents_[field].integers.assign(items.begin(), items.end());
  values_[field] = Integers(contents_[field].integers);
}

void accy_op::reset(std::string_view name) {
  const std::size_t field = find(name);
  values_[field] = info_.fields[field].default_value;
}

size_t accy_op_count(void) { return descriptions().count(); }

accy_status accy_describe_op(size_t op, accy_op_info* info) {
  return guarded(__func__, [&] { write_struct(info, "info", descriptions().at(op).info); });
}

accy_status accy_describe_field(size_t op, size_t field, accy_field_info* info) {
  return guarded(__func__, [&] {
    const Descriptions::Op& described = descriptions().at(op);
    if (field >= described.fields.size()) {
      refuse("field is {}, but {} has {} fields", field, described.info.name,
             described.fields.size());
    }
    write_struct(info, "info", described.fields[field]);
  });
}

accy_status accy_op_create(const char* name, accy_op** op) {
  return guarded(__func__, [&] {
    create(op, "op", [&] { return accy_op(descriptions().find(required(name, "name"))); });
  });
}

void accy_op_destroy(accy_op* op) { delete op; }

accy_status accy_op_set_int(accy_op* op, const char* field, int64_t value) {
  return guarded(__func__, [&] { required(op, "op")->set_int(required(field, "field"), value); });
}

accy_status accy_op_set_real(accy_op* op, const char* field, double value) {
  return guarded(__func__,
                 [&] { required(op, "op")->set_number(required(field, "field"), value); });
}

accy_status accy_op_set_complex(accy_op* op, const char* field, double real, double imag) {
  return guarded(__func__, [&] {
    required(op, "op")->set_number(required(field, "field"), Scalar::complex(real, imag));
  });
}

accy_status accy_op_set_text(accy_op* op, const char* field, const char* value) {
  return guarded(__func__, [&] {
    required(op, "op")->set_text(required(field, "field"), required(value, "value"));
  });
}

accy_status accy_op_set_ints(accy_op* op, const char* field, const int64_t* values, size_t count) {
  return guarded(__func__, [&] {
    // Lists are of axes.
    if (count > ACCY_MAX_RANK) refuse("count is {}, past the limit of {}", count, ACCY_MAX_RANK);
    if (count > 0) required(values, "values");
    required(op, "op")->set_ints(required(field, "field"), {values, count});
  });
}

accy_status accy_op_reset(accy_op* op, const char* field) {
  return guarded(__func__, [&] { required(op, "op")->reset(required(field, "field")); });
}

accy_status accy_outputs_of(const accy_op* op, const accy_tensor* inputs, size_t input_count,
                            accy_dtype dtype, accy_output* outputs, size_t capacity,
                            size_t* count) {
  return guarded(__func__, [&] {
    *required(count, "count") = 0;
    const std::vector<Tensor> wanted = detail::outputs_of(
        required(op, "op")->view(), TensorList(inputs, input_count, "inputs").tensors(),
        dtype == ACCY_DEFAULT_DTYPE ? std::nullopt : std::optional(to_dtype(dtype)));
    *count = wanted.size();
    if (capacity == 0) return;
    if (capacity < *count) refuse("there are {} outputs, but capacity is {}", *count, capacity);
    const std::size_t size = struct_size_of(outputs, "outputs");
    for (std::size_t i = 0; i < *count; ++i) {
      accy_output* output = element_of(outputs, i);
      output->struct_size = size;
      write_struct(output, "outputs", to_output(wanted[i]));
    }
  });
}
