# shellcheck shell=bash
cp "$ROOT/tests/programs/stack/shop.cc" .
g++ -g -pthread shop.cc -o shop
dump_core ./shop

mkdir -p checkout/src
cat >checkout/src/user.c <<'END'
int user_id(int *user)
{
    return *user;
}

int main(void)
{
    return user_id(0);
}
END
gcc -g -ffile-prefix-map="$PWD/checkout=/ci/workspace" "$PWD/checkout/src/user.c" -o built-in-ci
