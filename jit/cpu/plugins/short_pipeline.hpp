// A quicker way from Clang's IR to an object file, for kernels that ask for it.
#pragma once

#include <llvm-c/Types.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/raw_ostream.h>

namespace accy::jit_cpu {

// A kernel with this line spells out its own vectors and unrolling. It is inlined, unrolled and
// tidied, in half the time of -O3, but none of its loops is vectorised or restructured.
constexpr llvm::StringLiteral kShortPipelinePragma = "\n#pragma accy short_pipeline\n";

bool emit_by_short_pipeline(LLVMModuleRef module, llvm::SmallVectorImpl<char>& object,
                            llvm::raw_ostream& log);

}  // namespace accy::jit_cpu
