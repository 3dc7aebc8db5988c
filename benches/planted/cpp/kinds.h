// Ten functions, each of which gets slower in its own way when PLANTED names it.
#pragma once

namespace kinds {

void steady();
void stall();
// Calls cost more once there have been `after` of them.
void late(long after);
void sleep();
void io();
void lock();
void parallel();
void garbage();
// A call takes twice as long after `doubling` calls.
void growth(long doubling);
void subprocess();

}  // namespace kinds
