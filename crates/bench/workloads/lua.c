// Lua: object trees under the collector, string handling, sorting and method calls.
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"
#include "workload.h"

static const char script[] =
    "local seed = 1\n"
    "local function random(n) seed = (seed * 1103515245 + 12345) % 2147483648 return seed // 256 % n + 1 end\n"
    "local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end\n"
    "local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end\n"
    "local Body = {}\n"
    "Body.__index = Body\n"
    "function Body:step(dt) self.v = self.v - self.x * dt self.x = self.x + self.v * dt end\n"
    "local function words()\n"
    "  local parts, counts, ranked = {}, {}, {}\n"
    "  for i = 1, 12000 do parts[i] = string.format('w%x', random(3000)) end\n"
    "  for word in table.concat(parts, ' '):gmatch('%w+') do counts[word] = (counts[word] or 0) + 1 end\n"
    "  for word, count in pairs(counts) do ranked[#ranked + 1] = {word = word, count = count} end\n"
    "  table.sort(ranked, function(a, b) return a.count > b.count or a.count == b.count and a.word < b.word end)\n"
    "  return ranked[1].count + #ranked\n"
    "end\n"
    "local kept, bodies, total = tree(14), {}, 0\n"
    "for i = 1, 2000 do bodies[i] = setmetatable({x = i / 100, v = 0}, Body) end\n"
    "for _ = 1, ROUNDS do\n"
    "  for _ = 1, 8 do total = total + size(tree(11)) end\n"
    "  for _ = 1, 40 do for _, body in ipairs(bodies) do body:step(0.01) end end\n"
    "  total = total + words()\n"
    "end\n"
    "print(total + size(kept), string.format('%.6f', bodies[100].x))\n";

int main(int argc, char **argv) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_pushinteger(lua, scaled(argc, argv, 24));
    lua_setglobal(lua, "ROUNDS");
    int failed = luaL_dostring(lua, script);
    if (failed) fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    lua_close(lua);
    return failed;
}
