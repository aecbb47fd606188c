#include "commands/parameters_page.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include "commands/analyses.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "plan/study.hpp"

namespace pansurv {
namespace {

/// The keys that most studies need, in the order of reading. A short table needs no entry.
std::vector<std::string> usual_keys(const std::string& name) {
  static const std::map<std::string, std::string> usual = {
      {"participants", "file id baseline end died died_values death_date age sex where"},
      {"features", "columns file except categorical name value date events"},
      {"events", "file code date vocabulary"},
      {"phecodes", "map definitions only"},
      {"outcome", "time event event_values date codes"},
      {"simulate", "participants features diseases"},
      {"preprocess", "min_observed scale impute components"},
      {"model", "type features columns outcomes where missing"},
      {"cox", "splines log reference interactions strata ridge schoenfeld"},
      {"lasso_cox", "unpenalised alpha"},
      {"mtl_cox", "unpenalised task_weights"},
      {"logistic", "horizon penalty"},
      {"boosted_trees", "objective depth learning_rate rounds"},
      {"random_forest", "trees depth"},
      {"deepsurv", "hidden dropout learning_rate epochs"},
      {"trajectory", "years_ahead pieces"},
      {"vae", "latent hidden scores"},
      {"evaluate", "horizons reference by bootstrap optimism"},
      {"describe", "baseline by incidence standardise"},
      {"explain", "models outcomes people"},
      {"scan", "features columns adjust outcomes subgroups"},
  };
  return usual.contains(name) ? split_words(usual.at(name)) : std::vector<std::string>();
}

std::string key_of_row(const std::string& row) { return row.substr(3, row.find('`', 3) - 3); }

/// What the declarations say of one section or type of model.
struct ReferencePart {
  std::string heading;
  std::string prose;
  std::vector<std::string> rows;

  bool is_model_type() const { return heading.starts_with("###"); }
  std::string title() const { return heading.substr(heading.find(' ') + 1); }
  /// Such as `split` or `cox`.
  std::string name() const {
    const std::size_t first = heading.find_last_of("[ ") + 1;
    return heading.ends_with('`') ? heading.substr(first, heading.find_first_of(".]`", first) - first)
                                  : "top";
  }

  std::string text() const {
    std::vector<std::string> others = rows;
    std::vector<std::string> usual;
    for (const std::string& key : usual_keys(name())) {
      const auto row = std::ranges::find(others, key, key_of_row);
      if (row == others.end()) fail("the reference of {} names the unknown key {}", name(), key);
      usual.push_back(*row);
      others.erase(row);
    }
    const auto table = [](const std::string& above, const std::vector<std::string>& lines) {
      const std::string header = "| key | takes | default | meaning |\n|---|---|---|---|\n";
      return lines.empty() ? "" : "\n" + above + header + joined(lines, "\n") + "\n";
    };
    return fmt::format("{}\n\n{}\n{}{}", heading, trimmed_lines(), table("", usual),
                       table(usual.empty() ? "" : "Less often needed:\n\n", others));
  }

 private:
  std::string trimmed_lines() const {
    const std::size_t first = prose.find_first_not_of('\n');
    return prose.substr(first, prose.find_last_not_of('\n') + 1 - first);
  }
};

/// The first part is the page's title and introduction.
std::vector<ReferencePart> reference_parts() {
  std::vector<ReferencePart> parts;
  std::istringstream page(parameter_reference(analyses()));
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with('#')) {
      parts.emplace_back().heading = line;
    } else if (line.starts_with("| `")) {
      parts.back().rows.push_back(line);
    } else if (!line.starts_with('|')) {
      parts.back().prose += line + '\n';
    }
  }
  return parts;
}

/// Takes out the rows that an earlier part has word for word, if they are several, and says where they are.
std::string refer_to_earlier(ReferencePart& part, const ReferencePart& earlier) {
  constexpr std::size_t fewest = 3;
  const std::vector<std::string> usual = usual_keys(part.name());
  const auto is_repeated = [&](const std::string& row) {
    return std::ranges::count(earlier.rows, row) > 0 && std::ranges::count(usual, key_of_row(row)) == 0;
  };
  std::vector<std::string> keys;
  for (const std::string& row : part.rows) {
    if (is_repeated(row)) keys.push_back("`" + key_of_row(row) + "`");
  }
  if (keys.size() < fewest) return "";
  std::erase_if(part.rows, is_repeated);
  return fmt::format("\nIt also takes these keys of {}: {}.\n", earlier.title(), joined(keys, ", "));
}

}  // namespace

std::string parameters_page() {
  std::vector<ReferencePart> parts = reference_parts();
  std::vector<std::string> texts;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    std::string elsewhere;
    for (auto earlier = parts.begin(); earlier != part; ++earlier)
      elsewhere += refer_to_earlier(*part, *earlier);
    texts.push_back(part->text() + elsewhere);
  }
  return joined(texts, "\n");
}

std::string parameters_of(const std::vector<std::string>& wanted) {
  const std::vector<ReferencePart> parts = reference_parts();
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (const ReferencePart& part : parts) {
    names.push_back(part.name());
    if (part.is_model_type()) types.push_back(part.name());
  }
  std::vector<std::string> texts;
  for (std::string word : wanted) {
    std::erase_if(word, [](char c) { return c == '[' || c == ']'; });
    const auto found = std::find(names.begin() + 1, names.end(), lower_case(word.substr(0, word.find('.'))));
    if (found == names.end())
      bad_input("there is no section or type of model called '{}'; {}", word, suggest_nearest(word, names));
    const ReferencePart& part = parts[found - names.begin()];
    std::string& text = texts.emplace_back(part.text());
    if (part.is_model_type()) text += "\n`pansurv parameters model` has the keys that all types share.\n";
    if (*found == "model")
      text += fmt::format("\n`pansurv parameters TYPE` has the keys of one type: {}.\n", joined(types, ", "));
  }
  return joined(texts, "\n");
}

}  // namespace pansurv
