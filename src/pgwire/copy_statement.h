#pragma once

#include "pgwire/portal.h"

namespace lochan::pgwire {

// The query whose rows a COPY sends, or the INSERT that takes those it is sent.
Portal portal_of_copy(const Statement& statement);

}  // namespace lochan::pgwire
