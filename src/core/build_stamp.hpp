#pragma once

namespace pansurv {

struct BuildStamp {
  const char* version;
  const char* commit;
  const char* cpu;
  const char* sources;  ///< a digest of the code, which tells apart builds that the commit does not
};

/// Defined in a file that build_stamp.cmake writes.
BuildStamp build_stamp();

}  // namespace pansurv
