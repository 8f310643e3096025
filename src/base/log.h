#pragma once

#include <string_view>

// One line on standard error, with the time. For the server and workers, not for the command line.
namespace lochan {

void log_info(std::string_view message);
void log_error(std::string_view message);

}  // namespace lochan
