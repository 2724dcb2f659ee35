// Columns of text, as the commands print them.
#pragma once

#include <string>
#include <vector>

namespace anyverbs::cli {

using Row = std::vector<std::string>;

// A line for each row. All rows have as many cells.
std::vector<std::string> aligned(const std::vector<Row>& rows);

}  // namespace anyverbs::cli
