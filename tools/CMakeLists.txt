foreach(tool cli examples bench choice-bench einsum-paths gpu-kit)
  add_subdirectory(${tool})
endforeach()
