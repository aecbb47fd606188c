#pragma once

namespace pansurv {

struct BuildStamp {
  const char* version;
  const char* commit;
  const char* cpu;
};

/// Defined in a file that build_stamp.cmake writes.
BuildStamp build_stamp();

}  // namespace pansurv
