# Writes `output`, a source file that holds the text of `files` under their paths from `root`.

set(entries "")
foreach(file IN LISTS files)
  file(RELATIVE_PATH path ${root} ${file})
  file(READ ${file} text)
  string(APPEND entries "    {\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE ${output} "#include \"device/kernel.h\"

std::span<const stridon::SourceFile> stridon::kernel_files() {
  static constexpr SourceFile files[] = {
${entries}  };
  return files;
}
")
