#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace pansurv {

/// One `key = value`, as the user wrote it.
struct Setting {
  std::string key;
  std::string value;
  std::string place;           ///< such as "study.ini:12" or "command line"
  std::filesystem::path base;  ///< the folder that a relative path starts from
};

/// `[kind]` or `[kind.name]`. The keys above the first header form a section whose kind is empty.
struct Section {
  std::string kind;
  std::string name;
  std::string place;
  std::filesystem::path base;
  std::vector<Setting> settings;

  std::string title() const { return name.empty() ? kind : kind + "." + name; }
  const Setting* find(std::string_view key) const;
  /// Adds the setting, or replaces the one with its key.
  void set(const Setting& setting);
  /// The start of an error message about a key, such as "study.ini:12: model.net.dropout".
  std::string where(std::string_view key) const;
};

/// The text of a study, with the command line's overrides applied. Keys gives it meaning.
class StudyFile {
 public:
  /// Each override reads --section.key=value.
  static StudyFile read(const std::filesystem::path& path, const std::vector<std::string>& overrides = {});
  /// `path` only names the text in messages and anchors its relative paths.
  StudyFile(const std::string& text, const std::filesystem::path& path,
            const std::vector<std::string>& overrides = {});

  const std::filesystem::path& path() const { return path_; }
  const std::vector<Section>& sections() const { return sections_; }
  bool has(std::string_view kind) const { return !all(kind).empty(); }
  /// The sections of one kind, in the order written.
  std::vector<Section> all(std::string_view kind) const;
  /// The section `[kind]`, or an empty one.
  Section single(std::string_view kind) const;

 private:
  Section& section_titled(const std::string& title, const std::string& place);
  void parse_line(std::string_view line, const std::string& place, std::string& title);
  void apply_override(const std::string& argument);

  std::filesystem::path path_;
  std::vector<Section> sections_;
};

}  // namespace pansurv
