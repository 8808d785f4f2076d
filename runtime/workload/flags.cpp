#include "runtime/workload/flags.hpp"

#include <algorithm>
#include <set>

#include "runtime/call/field_text.hpp"
#include "runtime/workload/grid.hpp"
#include "runtime/workload/text.hpp"
#include "runtime/workload/values.hpp"

namespace accy {
namespace {

std::string value_name_of(const FieldInfo& field) {
  const FieldValue& kind = field.default_value;
  if (!field.choices.empty()) return joined({field.choices.begin(), field.choices.end()}, "|");
  if (std::holds_alternative<bool>(kind)) return "";
  if (std::holds_alternative<Index>(kind)) return "INTEGER";
  if (std::holds_alternative<Integers>(kind)) return "INTEGER,...";
  return std::holds_alternative<std::string_view>(kind) ? "TEXT" : "NUMBER";
}

CallFlag field_flag(const FieldInfo& field, std::size_t index) {
  CallFlag flag{flag_for(field.name), value_name_of(field), std::string(field.help), {}};
  flag.default_text = field_text(field, field.default_value);
  flag.set = [&field, index](CallArguments& call, std::string_view name, std::string_view text) {
    const FieldValue& kind = field.default_value;
    if (!field.choices.empty()) {
      call.op.set(index, parse_choice(name, text, field.choices));
    } else if (std::holds_alternative<bool>(kind)) {
      call.op.set(index, parse_switch(name, text));
    } else if (std::holds_alternative<Integers>(kind)) {
      call.op.set(index, detail::field_value(parse_integers(name, text)));
    } else if (std::holds_alternative<Scalar>(kind)) {
      call.op.set(index, parse_scalar(name, text));
    } else if (std::holds_alternative<std::monostate>(kind)) {
      call.op.set(index, lowered(text) == "none" ? kind : parse_scalar(name, text));
    } else if (std::holds_alternative<std::string_view>(kind)) {
      call.op.set(index, text);
    } else if (text.size() == 1 && is_size_letter(text[0])) {
      return void(call.lettered_fields.emplace_back(index, lowered(text)[0]));
    } else {
      call.op.set(index, parse_integer(name, text));
    }
    call.given_fields.push_back(index);
  };
  return flag;
}

auto adding_names_to(std::vector<std::string> CallArguments::* list) {
  return [list](CallArguments& call, std::string_view /*name*/, std::string_view text) {
    for (const auto word : split(text, ',')) (call.*list).push_back(lowered(trimmed(word)));
  };
}

// A negative number is no flag.
bool is_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9');
}

}  // namespace

std::vector<CallFlag> op_flags(const Family::Info& info) {
  std::vector<CallFlag> flags;
  flags.reserve(info.fields.size() + 2);
  for (std::size_t i = 0; i < info.fields.size(); ++i)
    flags.push_back(field_flag(info.fields[i], i));
  if (!info.updated_output.empty()) {
    const std::string_view otherwise = needs_initial_out(info) ? "" : "; zeros by default";
    flags.push_back({flag_for(info.updated_output), "TENSOR",
                     formatted("The initial {}{}", info.updated_output, otherwise),
                     [](auto& call, auto, auto text) { call.initial = text; }});
  }
  flags.push_back({"--dtype", "TYPE", "The result's type; NumPy's by default",
                   [](auto& call, auto name, auto text) { call.dtype = parse_type(name, text); }});
  return flags;
}

std::vector<CallFlag> placement_flags(const Family::Info& info) {
  std::vector<CallFlag> flags{
      {"--out", "SPEC", "An output's type and layout; give one for each",
       [](auto& call, auto, auto text) { call.output_specs.emplace_back(text); }, "", true},
      {"--align", "BYTES,...", "Each tensor's alignment",
       [](auto& call, auto name, auto text) { call.alignments = parse_integers(name, text); }},
      {"--in-place", "OUTPUT,...", "These are the very tensors of their inputs",
       adding_names_to(&CallArguments::in_place)},
      {"--overlapped", "INPUT,...", "An output overlaps these, so they are copied first",
       adding_names_to(&CallArguments::overlapped)},
      {"--twin", "INPUT,...", "These view the memory of an earlier input",
       adding_names_to(&CallArguments::twins)},
      {"--prepared", "", "Plan as accy::prepare does",
       [](auto& call, auto name, auto text) { call.prepared = parse_switch(name, text); }}};
  if (needs_initial_out(info)) flags.erase(flags.begin());
  return flags;
}

std::vector<CallFlag> choice_flags() {
  return {
      {"--device", "cpu|cuda[:N]", "Default: the first GPU, else the CPU",
       [](auto& call, auto name, auto text) {
         call.device = parse_device(name, text);
         call.device_is_numbered = text.find(':') != std::string_view::npos;
       }},
      {"--kernel", "NAME", "Use this candidate",
       [](auto& call, auto, auto text) { call.kernel = lowered(trimmed(text)); }},
      {"--deterministic", "", "The same bits on every run",
       [](auto& call, auto name, auto text) { call.deterministic = parse_switch(name, text); }}};
}

CallFlag grid_flag() {
  return {"--grid", "M=LOW..HIGH,...", "Sweep the sizes that are letters, as in f32:MxN",
          [](auto& call, auto, auto text) { call.grid = text; }};
}

void start_call(CallArguments& call, const Family& family) {
  std::vector<FieldValue> values;
  for (const FieldInfo& field : family.info().fields) values.push_back(field.default_value);
  call.family = &family;
  call.op = OwnedOp(OpView{family.info().name, values});
}

CallArguments parse_call(const std::vector<std::string>& words) {
  CallArguments call;
  start_call(call, find_family(builtin_families(), lowered(words.front())));
  std::vector<CallFlag> flags{grid_flag()};
  const Family::Info& info = call.family->info();
  for (const auto& group : {op_flags(info), placement_flags(info), choice_flags()}) {
    flags.insert(flags.end(), group.begin(), group.end());
  }

  std::set<std::string_view> given;
  bool flags_ended = false;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (*word == "--" && !std::exchange(flags_ended, true)) continue;
    if (flags_ended || !is_flag(*word)) {
      call.inputs.push_back(*word);
      continue;
    }
    const std::size_t equals = word->find('=');
    const auto flag = std::ranges::find(flags, lowered(word->substr(0, equals)), &CallFlag::name);
    if (flag == flags.end()) refuse("{} is not expected here", in_quotes(*word));
    const bool is_switch = flag->value_name.empty();
    if (!given.insert(flag->name).second && !flag->repeatable && !is_switch) {
      refuse("{} is given twice", flag->name);
    }
    if (equals != std::string::npos) {
      flag->set(call, flag->name, std::string_view(*word).substr(equals + 1));
    } else if (is_switch) {
      flag->set(call, flag->name, "true");
    } else {
      if (++word == words.end()) refuse("{}: its {} is missing", flag->name, flag->value_name);
      flag->set(call, flag->name, *word);
    }
  }
  return call;
}

}  // namespace accy
