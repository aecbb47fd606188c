#include "commands/init/study_draft.hpp"

#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "parameters/quoting.hpp"

namespace pansurv {
namespace {

/// A header may hold a line break, which would end a comment or a key.
std::string on_one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

}  // namespace

void StudyDraft::section(const std::string& title) { text_ += fmt::format("\n[{}]\n", title); }

void StudyDraft::set(const std::string& key, const Words& values, const std::string& comment) {
  if (values.empty()) return;
  std::string line = key + " =";
  for (const std::string& value : values) line += " " + quoted_if_needed(value);
  text_ += on_one_line(comment.empty() ? line : fmt::format("{:<30}  # {}", line, comment)) + '\n';
}

void StudyDraft::comment(const std::string& text) { text_ += "# " + on_one_line(text) + '\n'; }

void StudyDraft::list(const std::string& heading, const Words& names) {
  constexpr Index most = 12;
  const Index count = std::ssize(names);
  if (count == 0) return;
  comment(fmt::format("{}: {}{}", heading,
                      joined({names.begin(), names.begin() + std::min(count, most)}, " "),
                      count > most ? fmt::format(" and {} more", count - most) : ""));
}

void StudyDraft::add_analysis(Index people, Index features, double years, const std::string& cluster) {
  const bool is_small = people < 5000;
  if (is_small || !cluster.empty()) section("split");
  if (is_small) set("folds", "5", "in a small cohort, everyone is held out in turn");
  guess("cluster", cluster, "a person's rows stay together, and intervals allow for them");
  section("model.cox");
  if (features > 50 && 100 * features > people) {
    set("type", "lasso_cox", "there are too many features for a plain regression");
  } else {
    set("type", "cox", "it gives hazard ratios; `pansurv parameters model` lists the other types");
  }
  // A blend needs validation participants to weigh its members by.
  if (people >= 100) {
    section("model.best");
    set("type", "auto", "a blend of several models, for the best predictions; it takes longest");
  }
  if (features > 0 && features <= 100) {
    section("describe");
    set("baseline", "baseline", "a table of these features, as in a paper's Table 1");
  }
  for (const double horizon : {10.0, 5.0, 3.0, 1.0, 0.5, 0.25}) {
    if (!(horizon < years)) continue;
    section("evaluate");
    return guess("horizons", fmt::format("{}", horizon), "the years over which risks are predicted");
  }
}

std::string section_name(const std::string& name) {
  std::string plain = lower_case(name.substr(0, 40));
  std::ranges::replace_if(
      plain, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return plain.empty() ? "table" : plain;
}

}  // namespace pansurv
