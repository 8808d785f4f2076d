// Python functions whose signatures are declared at run time. A wrapper written in Python would
// cost more than a small op does.
#pragma once

#include "tools/python/native/arguments.hpp"

namespace accy::python {

using Entry = nb::object (*)(const Arguments&);

// A built-in function of the module accy, which sorts its arguments and calls `entry`.
// `parameters` are as accy/_declare.py lists them. Like a module's functions, it is never freed.
nb::object make_function(Entry entry, const char* name, const char* doc,
                         const nb::list& parameters);

}  // namespace accy::python
