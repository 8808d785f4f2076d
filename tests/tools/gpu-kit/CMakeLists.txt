add_library(gpu_kit_faulty_peer MODULE faulty_peer.cpp)
target_include_directories(gpu_kit_faulty_peer PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(gpu_kit_faulty_peer PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                     "${CMAKE_CURRENT_BINARY_DIR}")

add_test(NAME gpu_kit_rehearsal
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/rehearse.sh" "${PROJECT_SOURCE_DIR}/tools/gpu-kit"
                 "${PROJECT_BINARY_DIR}" $<TARGET_FILE:gpu_kit_faulty_peer>)
cmake_path(GET ACCY_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
set(environment "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/gpusim:${nvrtc_folder}"
                "ACCY_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
set_tests_properties(gpu_kit_rehearsal PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 3600)
