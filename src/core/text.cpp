#include "core/text.h"

namespace stridon {
namespace {

std::string_view trim(std::string_view text, std::string_view unwanted) {
  const std::size_t first = text.find_first_not_of(unwanted);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(unwanted) + 1 - first);
}

}  // namespace

Dims parse_dims(std::string_view text) {
  Dims dims;
  for (text = trim(text, "[]() "); !text.empty();) {
    const std::string_view item = text.substr(0, text.find(','));
    dims.push_back(parse_number<std::int64_t>(trim(item, " ")));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return dims;
}

std::string dims_text(const Dims& dims) { return join(dims, ","); }

}  // namespace stridon
