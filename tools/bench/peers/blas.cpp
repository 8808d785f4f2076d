#include "tools/bench/peers/blas.hpp"

#include <array>
#include <cstdint>

#include "tools/bench/peers/library.hpp"

namespace accy::bench {
namespace {

template <class T>
Blas::Functions<T> find_functions(const PeerLibrary& library, const std::string& prefix) {
  Blas::Functions<T> found;
  found.gemm = library.find<decltype(found.gemm)>(prefix + "gemm");
  found.gemm_batch_strided =
      library.find<decltype(found.gemm_batch_strided)>(prefix + "gemm_batch_strided");
  found.gemv = library.find<decltype(found.gemv)>(prefix + "gemv");
  found.syrk = library.find<decltype(found.syrk)>(prefix + "syrk");
  return found;
}

// `Count` is the type that the library's function takes.
template <class Count>
Blas blas_of(const std::string& name, const PeerLibrary& library, const char* set_threads) {
  return {.name = name,
          .set_threads = library.find<void (*)(Count)>(set_threads),
          .f32 = find_functions<float>(library, "cblas_s"),
          .f64 = find_functions<double>(library, "cblas_d")};
}

Blas open_openblas() {
  const PeerLibrary library("OpenBLAS", {"libopenblas.so.0"});
  if (library) note_peer("OpenBLAS", ACCY_PEER_FUNCTION(library, openblas_get_config)());
  Blas blas = blas_of<int>("OpenBLAS", library, "openblas_set_num_threads");
  // In 0.3.34 these crash on small matrices. They are a loop over gemm, which is timed anyway.
  blas.f32.gemm_batch_strided = nullptr;
  blas.f64.gemm_batch_strided = nullptr;
  return blas;
}

Blas open_blis() {
  const PeerLibrary library("BLIS", {"libblis.so.4"});
  if (const auto version = library.find<const char* (*)()>("bli_info_get_version_str")) {
    note_peer("BLIS", version());
  }
  return blas_of<std::int64_t>("BLIS", library, "bli_thread_set_num_threads");
}

Blas open_mkl() {
  const PeerLibrary library("MKL", {"libmkl_rt.so.3", "libmkl_rt.so.2"});
  if (library) {
    std::array<char, 256> text{};
    library.find<void (*)(char*, int)>("MKL_Get_Version_String")(text.data(), text.size() - 1);
    const std::string sentence = text.data();
    const std::size_t start = sentence.find_first_of("0123456789");
    note_peer("MKL", sentence.substr(start, sentence.find_first_of("- ", start) - start));
  }
  return blas_of<int>("MKL", library, "MKL_Set_Num_Threads");
}

}  // namespace

const std::vector<Blas>& blas_libraries() {
  static const std::vector<Blas> libraries{open_openblas(), open_blis(), open_mkl()};
  return libraries;
}

}  // namespace accy::bench
