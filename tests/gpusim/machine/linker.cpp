#include "tests/gpusim/machine/linker.hpp"

#include <algorithm>
#include <deque>

namespace gpusim {
namespace {

using Kind = Operand::Kind;

Operand resolved(Kind kind, u32 id, u64 value = 0) {
  Operand operand;
  operand.kind = kind;
  operand.id = id;
  operand.value = static_cast<s64>(value);
  return operand;
}

class Linker {
 public:
  Linker(const PtxModule& module, const Addresses& globals, Kernel& kernel)
      : module_(module), globals_(globals), kernel_(kernel) {}

  LinkedCode link(const Function& entry) {
    Scope& scope = scopes_.emplace_back();
    for (const Variable& parameter : entry.parameters) {
      const u32 offset = place(kernel_.parameter_bytes, parameter);
      kernel_.parameters.push_back({offset, static_cast<u32>(parameter.bytes)});
      scope.names[parameter.name] = resolved(Kind::integer, 0, kParamWindow + offset);
    }
    link_function(entry);
    emit("exit", {});
    kernel_.dynamic_shared_start =
        round_up(kSharedStart + kernel_.static_shared_bytes, dynamic_alignment_);
    return std::move(code_);
  }

 private:
  struct Scope {
    std::unordered_map<std::string, Operand> names;
    std::unordered_map<std::string, const Variable*> ranges;
  };
  struct Frame {
    const Function* function;
    Operand end;
  };

  static u32 place(u32& used, const Variable& variable) {
    const u32 offset = round_up(used, variable.alignment);
    used = offset + variable.bytes;
    return offset;
  }

  Operand new_label() { return resolved(Kind::label, code_.label_count++); }

  Operand allocate(const Variable& variable) {
    if (variable.space == Space::reg) {
      code_.register_types.push_back(variable.type);
      return resolved(Kind::reg, code_.register_types.size() - 1);
    }
    if (variable.space == Space::local || variable.space == Space::param) {
      return resolved(Kind::integer, 0, kLocalWindow + place(kernel_.local_bytes, variable));
    }
    if (variable.space != Space::shared) throw PtxError(line_, "misplaced " + variable.name);
    if (variable.external) {
      dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
      return resolved(Kind::dynamic_shared, 0);
    }
    // A function's shared variables exist once, however often it is inlined.
    const auto [entry, added] = shared_.try_emplace(&variable);
    if (added) entry->second = kSharedStart + place(kernel_.static_shared_bytes, variable);
    return resolved(Kind::integer, 0, entry->second);
  }

  std::optional<Operand> look_up(const std::string& name) {
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    for (size_t depth = scopes_.size(); depth-- > 0;) {
      Scope* const scope = &scopes_[depth];
      if (const auto found = scope->names.find(name); found != scope->names.end()) {
        return found->second;
      }
      const auto range = scope->ranges.find(name.substr(0, digits));
      if (range != scope->ranges.end() && digits < name.size() &&
          std::stoul(name.substr(digits)) < range->second->range) {
        return scope->names[name] = allocate(*range->second);
      }
    }
    if (const auto found = globals_.find(name); found != globals_.end()) {
      return resolved(Kind::integer, 0, found->second);
    }
    const auto variable = std::ranges::find(module_.variables, name, &Variable::name);
    if (variable != module_.variables.end()) return allocate(*variable);
    if (name == "WARP_SZ") return resolved(Kind::integer, 0, kLanes);
    return std::nullopt;
  }

  void resolve(Operand& operand) {
    for (Operand& item : operand.items) resolve(item);
    if (operand.kind != Kind::name) return;
    if (auto found = look_up(operand.name)) {
      found->value += operand.value;
      found->negated = operand.negated;
      operand = std::move(*found);
    }
  }

  Statement& emit(const std::string& opcode, std::vector<Operand> operands) {
    Statement& statement = code_.statements.emplace_back();
    statement.line = line_;
    statement.name = opcode;
    statement.operands = std::move(operands);
    return statement;
  }

  void emit_label(const Operand& label) { emit("", {label}).kind = Statement::Kind::label; }

  void link_function(const Function& function) {
    if (std::ranges::find(frames_, &function, &Frame::function) != frames_.end()) {
      throw PtxError(line_, "recursion is not supported, in " + function.name);
    }
    frames_.push_back({&function, new_label()});
    link_scope(function.body);
    emit_label(frames_.back().end);
    frames_.pop_back();
  }

  void link_scope(const std::vector<Statement>& body) {
    Scope& scope = scopes_.emplace_back();
    for (const Statement& statement : body) {
      if (statement.kind == Statement::Kind::label) scope.names[statement.name] = new_label();
    }
    for (const Statement& statement : body) {
      line_ = statement.line;
      if (statement.kind == Statement::Kind::scope) {
        link_scope(statement.body);
      } else if (statement.kind == Statement::Kind::instruction) {
        link_instruction(statement);
      } else if (statement.kind == Statement::Kind::label && statement.operands.empty()) {
        emit_label(scope.names[statement.name]);
      } else if (statement.kind == Statement::Kind::label) {
        Operand& table = scope.names[statement.name];
        table.items = statement.operands;
        resolve(table);
      } else if (const Variable& variable = *statement.variable; variable.range > 0) {
        scope.ranges[variable.name] = &variable;
      } else {
        scope.names[variable.name] = allocate(variable);
      }
    }
    scopes_.pop_back();
  }

  void link_instruction(Statement statement) {
    if (statement.guard) resolve(*statement.guard);
    for (Operand& operand : statement.operands) resolve(operand);
    const std::string opcode = statement.name.substr(0, statement.name.find('.'));
    if (opcode == "call") {
      inline_call(statement);
    } else if (opcode == "brx" && !statement.guard) {
      expand_table(statement.operands.at(0), statement.operands.at(1).items);
    } else if (opcode == "ret" && frames_.size() > 1) {
      emit("bra", {frames_.back().end}).guard = statement.guard;
    } else {
      code_.statements.push_back(std::move(statement));
    }
  }

  void expand_table(const Operand& index, const std::vector<Operand>& labels) {
    Variable predicate;
    predicate.type = Type::pred;
    const Operand chosen = allocate(predicate);
    for (size_t i = 0; i < labels.size(); ++i) {
      emit("setp.eq.s32", {chosen, index, resolved(Kind::integer, 0, i)});
      emit("bra", {labels[i]}).guard = chosen;
    }
    emit("trap", {});
  }

  void inline_call(const Statement& call) {
    const auto& operands = call.operands;
    const size_t at = operands.at(0).kind == Kind::vector ? 1 : 0;
    const std::string& name = operands.at(at).name;
    const auto callee = std::ranges::find(module_.functions, name, &Function::name);
    if (callee == module_.functions.end()) {
      if (name != "__assertfail") throw PtxError(line_, "call of unknown function '" + name + "'");
      emit("trap.assert", {}).guard = call.guard;
      return;
    }
    const Operand after = new_label();
    if (std::optional<Operand> skip = call.guard) {
      skip->negated = !skip->negated;
      emit("bra", {after}).guard = skip;
    }
    std::deque<Scope> scopes(1);
    const auto bind = [&](const std::vector<Variable>& formals, size_t list) {
      for (size_t i = 0; i < formals.size(); ++i) {
        scopes[0].names[formals[i].name] = operands.at(list).items.at(i);
      }
    };
    if (at == 1) bind(callee->results, 0);
    bind(callee->parameters, at + 1);
    scopes_.swap(scopes);
    link_function(*callee);
    scopes_.swap(scopes);
    emit_label(after);
  }

  const PtxModule& module_;
  const Addresses& globals_;
  Kernel& kernel_;
  LinkedCode code_;
  std::deque<Scope> scopes_;
  std::vector<Frame> frames_;
  std::unordered_map<const Variable*, u32> shared_;
  u32 dynamic_alignment_ = 16;
  u32 line_ = 0;
};

}  // namespace

LinkedCode link_kernel(const PtxModule& module, const Function& entry, const Addresses& globals,
                       Kernel& kernel) {
  return Linker(module, globals, kernel).link(entry);
}

}  // namespace gpusim
