#include "tools/bench/peers/blas.hpp"

#include <array>

namespace accy::bench {
namespace {

std::string first_number_in(const std::string& sentence) {
  const std::size_t start = sentence.find_first_of("0123456789");
  return sentence.substr(start, sentence.find_first_of("- ", start) - start);
}

Blas open_openblas() {
  Blas blas("OpenBLAS", {"libopenblas.so.0"});
  blas.set_threads = ACCY_PEER_FUNCTION(blas, openblas_set_num_threads);
  if (blas) blas.version = first_number_in(ACCY_PEER_FUNCTION(blas, openblas_get_config)());
  return blas;
}

Blas open_blis() {
  Blas blas("BLIS", {"libblis.so.4"});
  blas.set_threads = blas.find<void(Index)>("bli_thread_set_num_threads");
  if (auto* version = blas.find<const char*()>("bli_info_get_version_str"))
    blas.version = version();
  return blas;
}

Blas open_mkl() {
  Blas blas("MKL", {"libmkl_rt.so.3", "libmkl_rt.so.2"});
  blas.set_threads = blas.find<void(int)>("MKL_Set_Num_Threads");
  if (!blas) return blas;
  std::array<char, 256> text{};
  blas.find<void(char*, int)>("MKL_Get_Version_String")(text.data(), text.size() - 1);
  blas.version = first_number_in(text.data());
  return blas;
}

}  // namespace

const std::vector<Blas>& blas_libraries() {
  static const std::vector<Blas> libraries{open_openblas(), open_blis(), open_mkl()};
  return libraries;
}

}  // namespace accy::bench
