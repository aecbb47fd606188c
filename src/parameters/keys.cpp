#include "parameters/keys.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "parameters/composed_text.hpp"
#include "parameters/quoting.hpp"

namespace pansurv {
namespace {

template <class T>
constexpr bool is_list = false;
template <class T>
constexpr bool is_list<std::vector<T>> = true;
template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<std::optional<T>> = true;

std::string unquoted(const std::string& text) {
  const bool in_quotes = text.size() >= 2 && (text.front() == '"' || text.front() == '\'') &&
                         text.find(text.front(), 1) == text.size() - 1;
  return in_quotes ? text.substr(1, text.size() - 2) : text;
}

/// Keys with these names hold conditions, in which quotes tell a level from a column, and so must be kept.
bool holds_condition(const Key& key) { return key.name().ends_with("where"); }

// Boost's split_unix lets either kind of quote close the other, and so loses the apostrophe of "Crohn's
// disease".
std::vector<std::string> split_at_spaces(const std::string& text, bool keeps_quotes) {
  std::vector<std::string> words(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const std::size_t closing = c == '"' || c == '\'' ? text.find(c, i + 1) : std::string::npos;
    if (closing != std::string::npos) {
      words.back() += keeps_quotes ? text.substr(i, closing - i + 1) : text.substr(i + 1, closing - i - 1);
      i = closing;
    } else if (c == ' ' || c == '\t') {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

}  // namespace

std::vector<std::string> split_words(const std::string& text) { return split_at_spaces(text, false); }

/// Reads, shows and describes the values of keys, by type.
class KeyValues {
 public:
  template <class T>
  static void parse(const Key& key, const Setting& setting, const std::string& where, T& value) {
    if constexpr (is_list<T>) {
      value.clear();
      for (const std::string& word : split_at_spaces(setting.value, holds_condition(key))) {
        parse_word(key, word, setting, where, value.emplace_back());
      }
    } else if constexpr (is_optional<T>) {
      value.reset();
      if (setting.value.empty() || lower_case(setting.value) == key.unset_word_) return;
      parse(key, setting, where, value.emplace());
    } else {
      parse_word(key, unquoted(setting.value), setting, where, value);
    }
  }

  template <class T>
  static std::string show(const Key& key, const T& value) {
    if constexpr (is_list<T>) {
      std::vector<std::string> words;
      words.reserve(value.size());
      for (const auto& item : value) words.push_back(show(key, item));
      return joined(words, " ");
    } else if constexpr (is_optional<T>) {
      return value ? show(key, *value) : key.unset_word_;
    } else if constexpr (std::is_same_v<T, bool>) {
      return value ? "yes" : "no";
    } else if constexpr (std::is_arithmetic_v<T>) {
      return fmt::format("{}", value);
    } else {
      return holds_condition(key) ? std::string(value) : quoted_if_needed(value);
    }
  }

  template <class T>
  static void describe(Key& key) {
    if constexpr (is_list<T> || is_optional<T>) {
      describe<typename T::value_type>(key);
      if (is_list<T>) key.type_ = key.type_ == "text" ? "list" : "list of " + key.type_ + "s";
    } else if constexpr (std::is_same_v<T, bool>) {
      key.type_ = "yes or no";
    } else if constexpr (std::is_arithmetic_v<T>) {
      key.integer_ = std::is_integral_v<T>;
      key.type_ = key.integer_ ? "whole number" : "number";
    } else {
      key.type_ = std::is_same_v<T, std::string> ? "text" : "path";
    }
  }

 private:
  template <class T>
  static void parse_word(const Key& key, const std::string& word, const Setting& setting,
                         const std::string& where, T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      // Tables are read in this form too. A path must keep the bytes that the file system has.
      value = composed(word);
    } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
      value = word.empty() ? T() : (setting.base / word).lexically_normal();
    } else if constexpr (std::is_same_v<T, bool>) {
      const std::string lower = lower_case(word);
      value = lower == "yes" || lower == "true" || lower == "on" || lower == "1";
      if (!value && lower != "no" && lower != "false" && lower != "off" && lower != "0") {
        bad_input("{}: '{}' is neither yes nor no", where, word);
      }
    } else {
      value =
          static_cast<T>(parse_number(key, word, where, static_cast<double>(std::numeric_limits<T>::max())));
    }
  }

  static double parse_number(const Key& key, const std::string& word, const std::string& where,
                             double largest) {
    double number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || end != word.data() + word.size() || !std::isfinite(number) ||
        (key.integer_ && number != std::floor(number))) {
      bad_input(
          "{}: '{}' is not a {}{}{}", where, word, key.integer_ ? "whole number" : "number",
          key.unset_word_.empty() ? "" : " or '" + key.unset_word_ + "'",
          word.find(',') == std::string::npos ? "" : "; use a decimal point, and spaces between numbers");
    }
    if (number < key.low_ || number > key.high_ || (key.low_open_ && number == key.low_) ||
        (key.high_open_ && number == key.high_)) {
      bad_input("{}: {} is out of range; it must be {}", where, word, key.range());
    }
    if (key.integer_ && std::abs(number) > std::min(largest, 0x1p53))
      bad_input("{}: {} is too large", where, word);
    return number;
  }
};

std::string Key::range() const {
  if (std::isfinite(low_) && std::isfinite(high_) && !low_open_ && !high_open_)
    return fmt::format("from {} to {}", low_, high_);
  std::vector<std::string> bounds;
  if (std::isfinite(low_)) bounds.push_back(fmt::format("{} {}", low_open_ ? "above" : "at least", low_));
  if (std::isfinite(high_)) bounds.push_back(fmt::format("{} {}", high_open_ ? "below" : "at most", high_));
  return joined(bounds, " and ");
}

template <class T>
Key& Keys::add(std::string name, T& target, std::string help) {
  Key& key = keys_.emplace_back();
  key.name_ = std::move(name);
  key.help_ = std::move(help);
  KeyValues::describe<T>(key);
  if (holds_condition(key)) key.type_ = "[condition](reference/expressions.md)";
  key.read_ = [&key, &target](const Setting& setting, const std::string& where) {
    KeyValues::parse(key, setting, where, target);
  };
  key.show_ = [&key, &target] { return KeyValues::show(key, target); };
  return key;
}

template Key& Keys::add(std::string, bool&, std::string);
template Key& Keys::add(std::string, int&, std::string);
template Key& Keys::add(std::string, Index&, std::string);
template Key& Keys::add(std::string, double&, std::string);
template Key& Keys::add(std::string, std::string&, std::string);
template Key& Keys::add(std::string, std::filesystem::path&, std::string);
template Key& Keys::add(std::string, std::vector<int>&, std::string);
template Key& Keys::add(std::string, std::vector<double>&, std::string);
template Key& Keys::add(std::string, std::vector<std::string>&, std::string);
template Key& Keys::add(std::string, std::vector<std::filesystem::path>&, std::string);
template Key& Keys::add(std::string, std::optional<int>&, std::string);
template Key& Keys::add(std::string, std::optional<double>&, std::string);

Key& Keys::add_choice(std::string name, const std::vector<std::string>& words, std::string help,
                      const std::function<int()>& get, const std::function<void(int)>& set) {
  Key& key = keys_.emplace_back();
  key.name_ = std::move(name);
  key.help_ = std::move(help);
  key.type_ = joined(words, ", ");
  key.read_ = [words, set](const Setting& setting, const std::string& where) {
    const auto found = std::ranges::find(words, lower_case(unquoted(setting.value)));
    if (found == words.end()) {
      bad_input("{}: '{}' is not one of {}; {}", where, setting.value, joined(words, ", "),
                suggest_nearest(setting.value, words));
    }
    set(static_cast<int>(found - words.begin()));
  };
  key.show_ = [words, get] { return words[get()]; };
  return key;
}

bool Keys::has(const std::string& name) const { return std::ranges::count(keys_, name, &Key::name) > 0; }

const Key& Keys::named(const std::string& name, const std::string& where) const {
  const auto found = std::ranges::find(keys_, name, &Key::name);
  if (found != keys_.end()) return *found;
  std::vector<std::string> known;
  for (const Key& key : keys_) known.push_back(key.name_);
  bad_input("{}: unknown key; {}", where, suggest_nearest(name, known));
}

void Keys::read(const Section& section) const {
  for (const Setting& setting : section.settings) {
    const std::string where = section.where(setting.key);
    named(setting.key, where).read_(setting, where);
  }
  for (const Key& key : keys_) {
    const Setting* setting = section.find(key.name_);
    if (key.required_ && (setting == nullptr || setting->value.empty())) {
      bad_input("{}: this key is required. {}", section.where(key.name_), key.help_);
    }
  }
}

std::string Keys::resolved() const {
  std::string text;
  for (const Key& key : keys_) {
    const std::string value = key.show_();
    if (!value.empty()) text += fmt::format("{} = {}\n", key.name_, value);
  }
  return text;
}

std::string Keys::reference() const {
  std::string text = "| key | takes | default | meaning |\n|---|---|---|---|\n";
  for (const Key& key : keys_) {
    const std::string value = key.show_();
    const std::string shown = value.empty() ? "" : "`" + value + "`";
    const std::string range = key.range();
    text += fmt::format("| `{}` | {}{} | {} | {} |\n", key.name_, key.type_,
                        range.empty() ? "" : ", " + range, key.required_ ? "required" : shown, key.help_);
  }
  return text;
}

}  // namespace pansurv
