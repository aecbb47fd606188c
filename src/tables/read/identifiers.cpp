#include "tables/read/identifiers.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "tables/read/cells.hpp"

namespace pansurv {
namespace {

/// A double holds every whole number of this many digits.
constexpr std::size_t exact_digits = 15;

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

/// A number such as 1.5e+05, as its digits "15", its exponent 5 and the letter between them.
struct Scientific {
  std::string digits;
  std::size_t exponent;
  char letter;
};

std::optional<Scientific> scientific_parts(std::string_view cell) {
  const std::size_t plus = cell.find('+');
  if (plus == std::string_view::npos || plus < 2 || (cell[plus - 1] != 'e' && cell[plus - 1] != 'E'))
    return std::nullopt;
  std::string digits(cell.substr(0, plus - 1));
  if (digits.size() > 1 && digits[1] != '.' && digits[1] != ',') return std::nullopt;
  digits.erase(1, 1);
  const auto exponent = parse_whole_number(cell.substr(plus + 1));
  if (!exponent || !is_digits(digits)) return std::nullopt;
  return Scientific{digits, static_cast<std::size_t>(*exponent), cell[plus - 1]};
}

/// The digits of 1 000 001 or 1,000,001. A lone comma or point could also start decimals.
std::optional<std::string> ungrouped_digits(std::string_view cell) {
  for (const char decimal_mark : {'.', ','}) {
    if (cell.find(decimal_mark) != std::string_view::npos) continue;
    const double number = parse_grouped_number(cell, decimal_mark, false);
    if (number < std::pow(10, exact_digits)) return std::to_string(static_cast<Index>(number));
  }
  return std::nullopt;
}

/// For a number without a sign.
std::optional<std::string> unsigned_digits(std::string_view cell) {
  const std::size_t mark = cell.find_first_not_of("0123456789");
  if (mark == 0 || mark == std::string_view::npos) return std::nullopt;
  if (mark <= 3 && cell.size() >= mark + 4 && cell.find_first_of("eE") == std::string_view::npos) {
    if (auto digits = ungrouped_digits(cell)) return digits;
  }
  if (auto parts = scientific_parts(cell)) {
    const std::size_t length = parts->exponent + 1;
    // R writes 1e+05 only when that is exact. A spreadsheet, with its capital E, rounds to six digits, and
    // C's printf to six or seven.
    const bool from_r = parts->letter == 'e' && (parts->digits.size() == 1 || parts->digits.back() != '0') &&
                        parts->digits.size() + (parts->digits.size() > 1 ? 5 : 4) < length;
    if (length > exact_digits || (parts->digits.size() < length && !from_r) ||
        parts->digits.find_first_not_of('0', length) != std::string::npos)
      return std::nullopt;
    parts->digits.resize(length, '0');
    return parts->digits;
  }
  const std::string_view zeros = cell.substr(mark + 1);
  // Three zeros may be a group of thousands, and a number would have lost its leading zeros.
  if ((cell[mark] != '.' && cell[mark] != ',') || zeros.empty() || (zeros.size() == 3 && mark <= 3) ||
      zeros.find_first_not_of('0') != std::string_view::npos || (cell[0] == '0' && mark > 1) ||
      mark > exact_digits)
    return std::nullopt;
  return std::string(cell.substr(0, mark));
}

}  // namespace

std::optional<std::string> restored_digits(std::string_view cell) {
  if (!cell.starts_with('-')) return unsigned_digits(cell);
  auto digits = unsigned_digits(cell.substr(1));
  if (digits) digits->insert(0, 1, '-');
  return digits;
}

std::string restored(std::string_view cell) {
  auto digits = restored_digits(cell);
  return digits ? *std::move(digits) : std::string(cell);
}

bool restore_whole_numbers(std::span<std::string> cells) {
  bool rewritten = false;
  for (const std::string_view cell : cells) {
    if (is_digits(cell.substr(cell.starts_with('-') ? 1 : 0))) continue;
    if (!restored_digits(cell)) return false;
    rewritten = true;
  }
  for (std::size_t i = 0; i < cells.size() && rewritten; ++i) cells[i] = restored(cells[i]);
  return rewritten;
}

bool is_rounded_number(std::string_view cell) { return scientific_parts(cell) && !restored_digits(cell); }

std::string id_stem(std::string_view id) {
  if (is_digits(id) && id[0] != '0') return std::string(id);
  std::string stem = lower_case(with_plain_punctuation(id));
  std::erase_if(stem, [](char c) { return c == ' ' || c == '\'' || c == '"' || c == '='; });
  if (stem.ends_with(".0")) stem.resize(stem.size() - 2);
  for (const auto& [decimal_mark, separator] : {std::pair('.', ','), std::pair(',', '.')}) {
    if (!std::isnan(parse_grouped_number(stem, decimal_mark, true))) std::erase(stem, separator);
  }
  if (is_digits(stem)) stem.erase(0, std::min(stem.find_first_not_of('0'), stem.size() - 1));
  return stem;
}

}  // namespace pansurv
