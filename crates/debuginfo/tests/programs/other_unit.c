// Defines what layouts.c only declares, and a struct of its own with a name that layouts.c uses too.
struct hidden { long key; } hidden;
struct wire { double gauge; } other_wire;
