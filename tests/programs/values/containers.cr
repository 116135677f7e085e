# One of each of Crystal's collections and unions, in an object that the crashing method is given.
class Item
  def initialize(@name : String, @quantity : Int32)
  end
end

struct Point
  def initialize(@x : Int32, @y : Int32)
  end
end

class All
  @array = [10, 20, 30]
  @shifted = [1, 2, 3]
  @empty = [] of Int32
  @strings = ["a", "b"]
  @items = [Item.new("pen", 2)]
  @hash = {"a" => 1, "b" => 2, "c" => 3}
  @set = Set{4, 5}
  @tuple = {1, "two"}
  @bytes : Bytes = Bytes[1, 2]
  @point = Point.new(1, 2)
  @number : Int32 | String = 7
  @word : Int32 | String = "seven"
  @nothing : Int32? = nil
  @something : Int32? = 8
  @no_text : String? = nil
  @text : String? = "text"
  @item : Item | String = Item.new("ink", 1)
  @undecided : Int32 | Float64 = 2

  def initialize
    @shifted.shift
    @hash.delete("b")
  end
end

@[NoInline]
def crash(all : All, point : Point, either : Int32 | String, nowhere : Int32*)
  nowhere.value
end

crash(All.new, Point.new(3, 4), ARGV.size > 3 ? "many" : 5, Pointer(Int32).new(16))
