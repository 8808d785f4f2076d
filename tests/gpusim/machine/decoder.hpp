// Turns one statement into instructions. An opcode's decode function takes the modifiers that it
// understands; one that is left over is an error, so nothing is ever silently ignored.
#pragma once

#include <initializer_list>
#include <map>

#include "tests/gpusim/machine/linker.hpp"

namespace gpusim {

class Decoder {
 public:
  using Names = std::initializer_list<std::string_view>;

  Decoder(const LinkedCode& code, Kernel& kernel);
  void decode(const Statement& statement);

  // Modifiers.
  std::string_view opcode() const { return opcode_; }
  bool take(std::string_view modifier);
  int choose(Names modifiers);   // the index of the one present, or -1
  int require(Names modifiers);  // the same, but one must be present
  void ignore(Names modifiers);
  std::string_view take_prefixed(std::string_view prefix);
  Type take_type();
  Space take_space();
  Order take_order();
  Rounding take_rounding();

  // Operands. Each call appends to the instruction's `in` or `out`; vectors append every item.
  size_t operand_count() const { return statement_->operands.size(); }
  const Operand& operand(size_t index) const;
  u64 immediate(size_t index) const;
  void read(const Operand& operand, Type type);
  void write(const Operand& operand, Type type);
  void read(size_t index, Type type) { read(operand(index), type); }
  void write(size_t index, Type type) { write(operand(index), type); }
  void read_constant(u64 value, Type type);
  void read_address(size_t index);  // also sets `offset`
  void read_pointer(size_t index);  // an address with its offset added
  bool is_predicate(size_t index) const;
  // The usual shape: one result, then sources, all of `type`.
  void operands(Type type, size_t sources);

  // Helper instructions around the main one.
  void filter_input(size_t index, Execute execute, bool wide);
  void filter_output(size_t index, Execute execute, bool wide);

  Instruction& instruction() { return instruction_; }
  Kernel& kernel() { return kernel_; }
  [[noreturn]] void unsupported(const std::string& why = "") const;

 private:
  void assign_registers();
  Reg new_reg(bool wide);
  Reg temporary(bool wide);
  Reg special(const std::string& name);
  Instruction helper(Execute execute, Reg out, Reg in) const;

  const LinkedCode& code_;
  Kernel& kernel_;
  std::vector<Reg> registers_;
  std::map<std::pair<u64, bool>, Reg> constants_;
  std::unordered_map<std::string, Reg> specials_;
  std::unordered_map<std::string, u32> forms_;
  std::vector<Reg> temporaries_;

  const Statement* statement_ = nullptr;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  Instruction instruction_;
  std::vector<Instruction> after_;
  size_t temporaries_used_ = 0;
};

// Each group of instructions returns null for an opcode, or a type of it, that is not its own.
Execute decode_integer(Decoder& d);
Execute decode_float(Decoder& d);
Execute decode_move(Decoder& d);
Execute decode_memory(Decoder& d);
Execute decode_warp(Decoder& d);
Execute decode_control(Decoder& d);
Execute decode_async(Decoder& d);
Execute decode_bulk(Decoder& d);  // after cp.async.bulk is taken
Execute decode_matrix(Decoder& d);

}  // namespace gpusim
