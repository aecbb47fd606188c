#pragma once

#include "models/blend/blend_weights.hpp"
#include "models/blend/member_view.hpp"

namespace pansurv {

/// Of the curves of the member `additive`.
inline constexpr int additive_degree = 3;

/// One kind of model that `auto` can stack.
struct MemberKind {
  std::string name;
  MemberTraits traits;
  /// Whether it is worth its time and memory, where the study does not name the members.
  bool (*is_affordable)(const FitJob& job);
  /// `first` is the scorer of the stack's first member, or null for that member itself. Collective.
  MemberView (*view)(const FitJob& job, const Scorer* first);
  /// Returns its state. Collective.
  Archive (*fit)(const FitJob& job, const MemberView& view);
  std::unique_ptr<Scorer> (*scorer)(const Archive& state);
};

/// In the order in which they are fitted.
const std::vector<MemberKind>& member_kinds();

}  // namespace pansurv
