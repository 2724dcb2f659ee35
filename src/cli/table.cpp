#include "table.h"

#include <fmt/format.h>

#include <algorithm>

namespace anyverbs::cli {

std::vector<std::string> aligned(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size() - 1);
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t column = 0; column < widths.size(); ++column) {
      line += fmt::format("{:{}}  ", row[column], widths[column]);
    }
    line += row.back();
  }
  return lines;
}

}  // namespace anyverbs::cli
