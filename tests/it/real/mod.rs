//! With the real agents, through the rig.
