// GCC 12 crashes as it parses `Site`, and so never checks what follows.
#include <type_traits>

namespace books
{
template <class Row> using Tag = decltype([] {});
template <class Key> class Ledger
{
  public:
    template <class R, class Site = Tag<std::remove_cvref_t<R>>>
    std::size_t post(const Key &key, R &&row)
    {
        return sizeof key + sizeof row;
    }
};
} // namespace books
