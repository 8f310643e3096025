// The arguments of @asset, which Python's own parser has read for us. Private to this library.
#pragma once

#include "project/manifest.h"
#include "project/yaml.h"

namespace lochan::project {

Node header_of_declaration(const Json& declaration);

// Takes the keys that only Python assets have out of the header, and sets the asset's `python`. Returns the inputs,
// each with its table as `text`.
std::vector<Node> read_python_keys(const Json& declaration, const Json& indexes, Node& header, FileReader& reader,
                                   Asset& asset);

}  // namespace lochan::project
