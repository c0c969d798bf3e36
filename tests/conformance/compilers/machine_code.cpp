#include "conformance/compilers/machine_code.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/errors.h"

namespace stridon::test {
namespace {

template <class T>
T read_at(std::string_view bytes, std::size_t offset) {
  require<Error>(offset + sizeof(T) <= bytes.size(), "the machine code is cut short");
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string_view section(std::string_view elf, std::string_view name) {
  const auto file = read_at<Elf64_Ehdr>(elf, 0);
  const auto contents = [&](int index) {
    const auto header = read_at<Elf64_Shdr>(elf, file.e_shoff + index * sizeof(Elf64_Shdr));
    return std::pair(header.sh_name,
                     elf.substr(std::min(header.sh_offset, elf.size()), header.sh_size));
  };
  const std::string_view names = contents(file.e_shstrndx).second;
  for (int index = 0; index < file.e_shnum; ++index) {
    const auto [place, bytes] = contents(index);
    if (names.substr(place, names.find('\0', place) - place) == name) return bytes;
  }
  fail<Error>("the machine code has no section {}", name);
}

/// Whether there is a v_fma_mixlo_f16 or v_fma_mixhi_f16 whose addend is +0.
bool adds_zero_to_a_product(std::string_view text) {
  constexpr std::array opcodes{0xd3a1U, 0xd3a2U, 0xcc21U, 0xcc22U};  // CDNA's, then RDNA's.
  constexpr std::uint32_t addend_and_sign = 0x1ffU << 18 | 1U << 31;
  constexpr std::uint32_t zero = 0x80U << 18;
  for (std::size_t at = 0; at + 8 <= text.size(); at += 4) {
    const auto [operation, operands] = read_at<std::array<std::uint32_t, 2>>(text, at);
    if (std::ranges::contains(opcodes, operation >> 16) && (operands & addend_and_sign) == zero) {
      return true;
    }
  }
  return false;
}

/// Its note holds a map in MessagePack, as LLVM's guide to the AMDGPU back end describes.
MachineCode read_code_object(std::string_view elf) {
  const std::string_view note = section(elf, ".note");
  const auto header = read_at<Elf64_Nhdr>(note, 0);
  const nlohmann::json kernel =
      nlohmann::json::from_msgpack(
          note.substr(sizeof header + (header.n_namesz + 3UL) / 4 * 4, header.n_descsz))
          .at("amdhsa.kernels")
          .at(0);
  MachineCode code{.registers = kernel.at(".vgpr_count"),
                   .scratch_bytes = kernel.at(".private_segment_fixed_size"),
                   .spilled_registers = kernel.at(".vgpr_spill_count"),
                   .wave_size = kernel.at(".wavefront_size"),
                   .static_shared_bytes = kernel.at(".group_segment_fixed_size"),
                   .loses_negative_zero = adds_zero_to_a_product(section(elf, ".text"))};
  // Scalar registers spill into the lanes of a vector one. LLVM may then keep a slot for the
  // widest, and a word more, that no instruction touches.
  constexpr int unused_slots = 68;
  if (code.spilled_registers == 0 && kernel.at(".sgpr_spill_count") != 0 &&
      code.scratch_bytes <= unused_slots) {
    code.scratch_bytes = 0;
  }
  for (const nlohmann::json& argument : kernel.at(".args")) {
    if (argument.at(".value_kind") != "by_value") continue;
    code.arguments.push_back({argument.at(".offset"), argument.at(".size")});
  }
  const std::string_view symbols = section(elf, ".symtab");
  for (std::size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
    code.functions += ELF64_ST_TYPE(read_at<Elf64_Sym>(symbols, at).st_info) == STT_FUNC ? 1 : 0;
  }
  return code;
}

/// The attributes that `cuobjdump --dump-elf` calls EIATTR_REGCOUNT and EIATTR_FRAME_SIZE.
MachineCode read_cubin(std::string_view elf) {
  struct Attribute {
    std::uint8_t format;
    std::uint8_t kind;
    std::uint16_t bytes;  // Of what follows, in the sized format: a symbol, then a value.
  };
  constexpr int sized = 4;
  constexpr int register_count = 0x2f;
  constexpr int frame_size = 0x11;
  const std::string_view info = section(elf, ".nv.info");
  // The symbol of a template's argument starts so.
  MachineCode code{.keeps_constants_in_memory = section(elf, ".strtab").contains("_ZTA")};
  for (std::size_t at = 0; at < info.size();) {
    const auto [format, kind, bytes] = read_at<Attribute>(info, at);
    if (kind == register_count) code.registers = read_at<int>(info, at + 8);
    if (kind == frame_size) code.scratch_bytes += read_at<int>(info, at + 8);
    at += sizeof(Attribute) + (format == sized ? bytes : 0);
  }
  return code;
}

}  // namespace

MachineCode read_machine_code(const std::string& binary) {
  require<Error>(binary.starts_with(ELFMAG), "the machine code is not an ELF file");
  const bool amd = read_at<Elf64_Ehdr>(binary, 0).e_machine == EM_AMDGPU;
  return amd ? read_code_object(binary) : read_cubin(binary);
}

}  // namespace stridon::test
