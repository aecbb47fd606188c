#include "parameters/condition.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace pansurv {
namespace {

constexpr std::string_view signs = "=!<>";

double number_or_nan(const std::string& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? number : not_a_number;
}

template <class T>
bool related(Condition::Relation relation, const T& left, const T& right) {
  const std::array outcomes = {left == right, left != right, left<right, left <= right, left> right,
                               left >= right};
  return outcomes[static_cast<std::size_t>(relation)];
}

Condition parse_condition(const std::string& text, const std::string& where) {
  constexpr std::array<std::string_view, 6> spellings = {"=", "!=", "<", "<=", ">", ">="};
  const auto begin = text.find_first_of(signs);
  auto end = text.find_first_not_of(signs, begin);
  // The level that a column equals may itself start with a sign, as in size=<=20.
  if (const auto equals = text.find('='); end != std::string::npos && equals + 1 < end &&
                                          text[equals + 1] != '=' && (equals == begin || text[begin] == '!'))
    end = equals + 1;
  if (begin != 0 && end != std::string::npos) {
    const std::string sign = text.substr(begin, end - begin);
    const auto* found = std::ranges::find(spellings, sign == "==" ? "=" : sign);
    if (found != spellings.end()) {
      const std::string right(trimmed(text.substr(end)));
      return {std::string(trimmed(text.substr(0, begin))),
              static_cast<Condition::Relation>(found - spellings.begin()), right, number_or_nan(right)};
    }
  }
  bad_input("{}: '{}' is not a comparison; write column, one of = != < <= > >=, and a value", where, text);
}

}  // namespace

bool Condition::holds(double value) const { return !std::isnan(value) && related(relation, value, number); }

bool Condition::holds(const std::string& cell) const {
  const double value = number_or_nan(cell);
  if (!std::isnan(value) && !std::isnan(number)) return holds(value);
  return related(relation, lower_case(cell), lower_case(text));
}

std::vector<Condition> parse_conditions(const std::vector<std::string>& words, const std::string& where) {
  const auto is_sign = [](char c) { return signs.find(c) != std::string_view::npos; };
  std::vector<std::string> comparisons;
  for (const std::string& word : words) {
    if (word.empty()) continue;
    if (!comparisons.empty() && (is_sign(word.front()) || is_sign(comparisons.back().back()))) {
      comparisons.back() += word;
    } else {
      comparisons.push_back(word);
    }
  }
  std::vector<Condition> conditions;
  conditions.reserve(comparisons.size());
  for (const std::string& text : comparisons) conditions.push_back(parse_condition(text, where));
  return conditions;
}

}  // namespace pansurv
