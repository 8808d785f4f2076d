# cmake -DFILES=a;b -DOUTPUT=x.cpp -P Embed.cmake: defines embedded_files() with those files' text.
set(entries "")
foreach(path ${FILES})
  file(READ "${path}" text)
  string(APPEND entries "    {\"${path}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"families/common/embedded.hpp\"

std::span<const accy::EmbeddedFile> accy::embedded_files() {
  using namespace std::string_view_literals;
  static constexpr EmbeddedFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
