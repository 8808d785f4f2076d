#include "tests/gpusim/machine/decoder.hpp"

#include <algorithm>
#include <bit>

#include "tests/gpusim/instructions/lanes.hpp"

namespace gpusim {
namespace {

using Kind = Operand::Kind;

template <class Visit>
void visit_registers(const Operand& operand, const Visit& visit) {
  if (operand.kind == Kind::reg) visit(operand.id);
  for (const Operand& item : operand.items) visit_registers(item, visit);
}

Flow flow_of(std::string_view opcode) {
  if (opcode == "mov") return Flow::copies;
  if (opcode == "selp") return Flow::selects;
  if (opcode == "shfl") return Flow::shuffles;
  constexpr std::string_view kMerging[] = {"add", "sub", "mul", "mad", "fma", "div", "min",
                                           "max", "neg", "abs", "cvt", "xor", "not"};
  return std::ranges::find(kMerging, opcode) != std::end(kMerging) ? Flow::merges : Flow::clears;
}

// Ranks instructions in reverse postorder, which puts a join after all the branches that lead to it
// wherever the compiler placed them.
void rank_instructions(std::vector<Instruction>& code, const std::vector<bool>& falls_through) {
  std::vector<bool> seen(code.size());
  std::vector<u32> path{0};
  seen[0] = true;
  u32 rank = code.size();
  while (!path.empty()) {
    const u32 at = path.back();
    const u32 next = falls_through[at] ? at + 1 : 0;
    const auto [earlier, later] = std::minmax(next, code[at].target);
    if (const u32 successor = seen[later] ? earlier : later; !seen[successor]) {
      seen[successor] = true;
      path.push_back(successor);
    } else {
      code[at].rank = --rank;
      path.pop_back();
    }
  }
}

}  // namespace

u64 literal_bits(const Operand& literal, Type type) {
  if (literal.kind == Kind::f64 && type == Type::f32) {
    return std::bit_cast<u32>(static_cast<float>(std::bit_cast<double>(literal.value)));
  }
  if (literal.kind == Kind::f32 && type == Type::f64) {
    return std::bit_cast<u64>(double{std::bit_cast<float>(static_cast<u32>(literal.value))});
  }
  if (type == Type::pred) return literal.value != 0 ? kAllLanes : 0;
  return literal.value;
}

Decoder::Decoder(const LinkedCode& code, Kernel& kernel) : code_(code), kernel_(kernel) {
  assign_registers();
}

// PTX names thousands of registers. Those that live within one stretch between labels share
// places, which keeps a warp's register file in the host's cache.
void Decoder::assign_registers() {
  struct Life {
    size_t last = 0;
    u32 stretch = 0;
    bool brief = false;
  };
  std::vector<Life> lives(code_.register_types.size());
  u32 stretch = 1;
  for (size_t at = 0; at < code_.statements.size(); ++at) {
    const Statement& statement = code_.statements[at];
    stretch += statement.kind == Statement::Kind::label;
    const bool asynchronous = statement.name.starts_with("wgmma");
    const auto touch = [&](const Operand& operand, bool defines) {
      visit_registers(operand, [&](u32 id) {
        Life& life = lives[id];
        life.brief =
            !asynchronous && (life.stretch == 0 ? defines : life.brief && life.stretch == stretch);
        life.stretch = stretch;
        life.last = at;
      });
    };
    if (statement.guard) touch(*statement.guard, false);
    for (size_t i = statement.operands.size(); i-- > 0;) {
      const Operand& operand = statement.operands[i];
      touch(operand, i == 0 && !statement.guard && operand.kind != Kind::address);
    }
  }

  registers_.resize(lives.size());
  std::vector<Reg> spare[2];
  for (size_t at = 0; at < code_.statements.size(); ++at) {
    const Statement& statement = code_.statements[at];
    const auto visit_all = [&](const auto& visit) {
      if (statement.guard) visit_registers(*statement.guard, visit);
      for (const Operand& operand : statement.operands) visit_registers(operand, visit);
    };
    visit_all([&](u32 id) {
      if (registers_[id].offset != 0) return;
      const u32 size = size_of(code_.register_types[id]);
      std::vector<Reg>& pool = spare[size > 4];
      if (lives[id].brief && size <= 8 && !pool.empty()) {
        registers_[id] = pool.back();
        pool.pop_back();
      } else {
        registers_[id] = new_reg(size > 4);
        if (size == 16) new_reg(true);
      }
    });
    visit_all([&](u32 id) {
      if (lives[id].last != at || !std::exchange(lives[id].brief, false)) return;
      spare[registers_[id].wide].push_back(registers_[id]);
    });
  }
}

Reg Decoder::new_reg(bool wide) {
  const Reg reg{kernel_.register_bytes, wide};
  kernel_.register_bytes += wide ? 2 * kRegBytes : kRegBytes;
  return reg;
}

Reg Decoder::temporary(bool wide) {
  if (temporaries_used_ == temporaries_.size()) temporaries_.push_back(new_reg(true));
  return {temporaries_[temporaries_used_++].offset, wide};
}

Reg Decoder::special(const std::string& name) {
  const auto [entry, added] = specials_.try_emplace(name);
  if (added) {
    const auto value = special_register(name);
    if (value == nullptr) unsupported("unknown name " + name);
    entry->second = new_reg(false);
    kernel_.specials.push_back({entry->second, value});
  }
  return entry->second;
}

void Decoder::decode(const Statement& statement) {
  statement_ = &statement;
  modifiers_.clear();
  std::string_view rest = statement.name;
  for (size_t dot = rest.rfind('.'); dot != std::string_view::npos; dot = rest.rfind('.')) {
    modifiers_.insert(modifiers_.begin(), rest.substr(dot + 1));
    rest = rest.substr(0, dot);
  }
  opcode_ = rest;
  temporaries_used_ = 0;
  instruction_ = {};
  instruction_.line = statement.line;
  // Packing joins a defined part to one that may be unused.
  const bool packs = operand_count() == 2 && operand(1).items.size() > 1;
  instruction_.flow = packs ? Flow::clears : flow_of(opcode_);
  const auto [form, added] = forms_.try_emplace(statement.name, kernel_.forms.size());
  if (added) kernel_.forms.push_back(statement.name);
  instruction_.form = form->second;
  if (statement.guard) {
    if (statement.guard->kind != Kind::reg) unsupported("the guard is not a register");
    instruction_.guard = registers_[statement.guard->id];
    instruction_.guard_negated = statement.guard->negated;
  }

  const std::vector<std::string_view> modifiers = modifiers_;
  for (const auto group : {decode_move, decode_memory, decode_control, decode_async, decode_matrix,
                           decode_warp, decode_float, decode_integer}) {
    modifiers_ = modifiers;
    instruction_.execute = group(*this);
    if (instruction_.execute != nullptr) break;
  }
  if (instruction_.execute == nullptr) unsupported();
  if (!modifiers_.empty()) unsupported("modifier ." + std::string(modifiers_[0]));
  kernel_.code.push_back(std::move(instruction_));
  kernel_.code.insert(kernel_.code.end(), after_.rbegin(), after_.rend());
  after_.clear();
}

void Decoder::unsupported(const std::string& why) const {
  throw PtxError(statement_->line, "unsupported instruction " + statement_->name +
                                       (why.empty() ? "" : " (" + why + ")"));
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::choose(Names modifiers) {
  for (const std::string_view present : modifiers_) {
    const auto* found = std::ranges::find(modifiers, present);
    if (found != modifiers.end() && take(present)) return found - modifiers.begin();
  }
  return -1;
}

int Decoder::require(Names modifiers) {
  const int index = choose(modifiers);
  if (index < 0) unsupported("expected a modifier such as ." + std::string(*modifiers.begin()));
  return index;
}

void Decoder::ignore(Names modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

std::string_view Decoder::take_prefixed(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && take(modifier)) return modifier;
  }
  return {};
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier); type && take(modifier)) return *type;
  }
  unsupported();
}

Space Decoder::take_space() {
  constexpr Space kSpaces[] = {Space::generic, Space::global,  Space::shared, Space::shared,
                               Space::shared,  Space::local,   Space::param,  Space::param,
                               Space::param,   Space::constant};
  return kSpaces[1 + choose({"global", "shared", "shared::cta", "shared::cluster", "local", "param",
                             "param::entry", "param::func", "const"})];
}

Order Decoder::take_order() {
  const int kind = choose({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"});
  const int scope = choose({"cta", "cluster", "gpu", "sys"});
  return {.strong = kind > 0,
          .acquire = kind == 3 || kind >= 5,
          .release = kind >= 4,
          .device_wide = scope != 0 && scope != 1};
}

Rounding Decoder::take_rounding() {
  return static_cast<Rounding>(std::max(0, choose({"rn", "rz", "rm", "rp"})));
}

const Operand& Decoder::operand(size_t index) const {
  if (index >= operand_count()) unsupported("too few operands");
  return statement_->operands[index];
}

u64 Decoder::immediate(size_t index) const {
  if (operand(index).kind != Kind::integer) unsupported("expected a constant");
  return operand(index).value;
}

void Decoder::read_constant(u64 value, Type type) {
  const bool wide = size_of(type) > 4;
  const auto [entry, added] = constants_.try_emplace({value, wide});
  if (added) {
    entry->second = new_reg(wide);
    kernel_.constants.push_back({entry->second, value});
  }
  instruction_.in.push_back(entry->second);
}

void Decoder::read(const Operand& operand, Type type) {
  switch (operand.kind) {
    case Kind::vector:
      for (const Operand& item : operand.items) read(item, type);
      return;
    case Kind::integer:
    case Kind::f32:
    case Kind::f64: return read_constant(literal_bits(operand, type), type);
    case Kind::dynamic_shared:
      return read_constant(kernel_.dynamic_shared_start + operand.value, type);
    case Kind::reg: instruction_.in.push_back(registers_[operand.id]); break;
    case Kind::name: instruction_.in.push_back(special(operand.name)); break;
    default: unsupported("bad source operand");
  }
  const size_t last = instruction_.in.size() - 1;
  const Reg reg = instruction_.in[last];
  if (type == Type::b128) instruction_.in.push_back({reg.offset + 2 * kRegBytes, true});
  if (operand.negated) filter_input(last, lanewise<[](u32 a) { return ~a; }>, false);
  if (reg.wide && size_of(type) <= 4) filter_input(last, resize<u32, u64>, false);
  if (!reg.wide && size_of(type) > 4) filter_input(last, resize<u64, u32>, true);
}

void Decoder::write(const Operand& operand, Type type) {
  const bool wide = size_of(type) > 4;
  if (operand.kind == Kind::vector) {
    for (const Operand& item : operand.items) write(item, type);
  } else if (operand.kind == Kind::pair) {
    write(operand.items[0], type);
    write(operand.items[1], Type::pred);
  } else if (operand.name == "_") {
    instruction_.out.push_back(temporary(wide));
  } else if (operand.kind == Kind::reg && (registers_[operand.id].wide || !wide)) {
    const Reg reg = registers_[operand.id];
    instruction_.out.push_back(reg);
    if (type == Type::b128) instruction_.out.push_back({reg.offset + 2 * kRegBytes, true});
    if (reg.wide == wide) return;
    filter_output(instruction_.out.size() - 1,
                  is_signed(type) ? resize<s64, s32> : resize<u64, u32>, false);
  } else {
    unsupported("bad destination operand");
  }
}

void Decoder::read_address(size_t index) {
  if (operand(index).kind != Kind::address || operand(index).items.empty()) {
    unsupported("expected an address");
  }
  const Operand& base = operand(index).items[0];
  instruction_.offset = base.value;
  if (base.kind == Kind::reg) {
    instruction_.in.push_back(registers_[base.id]);
    return;
  }
  if (base.kind == Kind::name) unsupported("unknown name " + base.name);
  if (base.kind == Kind::dynamic_shared) instruction_.offset += kernel_.dynamic_shared_start;
  read_constant(0, Type::u64);
}

void Decoder::read_pointer(size_t index) {
  const s64 own_offset = instruction_.offset;
  read_address(index);
  if (instruction_.offset != 0) {
    filter_input(
        instruction_.in.size() - 1,
        [](Warp& warp, const Instruction& i, u32 mask) {
          for (const u32 lane : Lanes(mask))
            warp.set(i.out[0], lane, warp.get(i.in[0], lane) + i.offset);
        },
        instruction_.in.back().wide);
  }
  instruction_.offset = own_offset;
}

bool Decoder::is_predicate(size_t index) const {
  return operand(index).kind == Kind::reg && code_.register_types[operand(index).id] == Type::pred;
}

void Decoder::operands(Type type, size_t sources) {
  if (operand_count() != sources + 1) unsupported("wrong number of operands");
  write(0, type);
  for (size_t i = 1; i <= sources; ++i) read(i, type);
}

Instruction Decoder::helper(Execute execute, Reg out, Reg in) const {
  Instruction helper = instruction_;
  helper.execute = execute;
  helper.unit = Unit::none;
  helper.flow = Flow::copies;
  helper.out = {out};
  helper.in = {in};
  return helper;
}

void Decoder::filter_input(size_t index, Execute execute, bool wide) {
  const Reg filtered = temporary(wide);
  kernel_.code.push_back(helper(execute, filtered, instruction_.in[index]));
  instruction_.in[index] = filtered;
}

void Decoder::filter_output(size_t index, Execute execute, bool wide) {
  const Reg raw = temporary(wide);
  after_.push_back(helper(execute, instruction_.out[index], raw));
  instruction_.out[index] = raw;
}

Kernel decode_kernel(const PtxModule& module, const Function& entry, const Addresses& globals) {
  Kernel kernel;
  kernel.name = entry.name;
  kernel.max_threads = entry.max_threads;
  kernel.required_threads = entry.required_threads;
  const LinkedCode linked = link_kernel(module, entry, globals, kernel);
  Decoder decoder(linked, kernel);
  std::vector<u32> labels(linked.label_count);
  std::vector<u32> branches;
  std::vector<bool> falls_through;
  for (const Statement& statement : linked.statements) {
    if (statement.kind == Statement::Kind::label) {
      labels[statement.operands[0].id] = kernel.code.size();
      kernel.code.emplace_back().execute = [](Warp& warp, const Instruction&, u32) { warp.join(); };
      continue;
    }
    decoder.decode(statement);
    const std::string_view opcode = decoder.opcode();
    if (opcode == "bra") branches.push_back(kernel.code.size() - 1);
    falls_through.resize(kernel.code.size(), true);
    falls_through.back() =
        statement.guard || (opcode != "bra" && opcode != "ret" && opcode != "exit");
  }
  for (const u32 at : branches) kernel.code[at].target = labels[kernel.code[at].target];
  rank_instructions(kernel.code, falls_through);
  // A loop can also close by falling into its head, and spin loops are found at branches.
  for (const u32 at : labels) {
    if (at == 0 || kernel.code[at].rank > kernel.code[at - 1].rank) continue;
    kernel.code[at].target = at;
    kernel.code[at].execute = [](Warp& warp, const Instruction& i, u32 mask) {
      warp.branch(i, mask);
    };
  }
  return kernel;
}

}  // namespace gpusim
