#pragma once

#include <cstdint>
#include <string>

// All of these draw on the system's secure source of randomness.
namespace lochan {

std::string random_bytes(std::size_t count);
std::int64_t random_positive();

// A version 4 UUID: unlike a time-ordered one, its first eight characters tell it from its neighbours.
std::string new_id();

}  // namespace lochan
