#include "workflow/evaluation/evaluate.hpp"

namespace pansurv {

std::vector<SectionKind> evaluation_sections() { return {}; }

std::vector<AnnotationRequest> evaluation_annotations(const Study& /*study*/) { return {}; }

void update_evaluation(const Workspace& /*workspace*/, const std::vector<Fingerprint>& /*predictions*/) {}

}  // namespace pansurv
