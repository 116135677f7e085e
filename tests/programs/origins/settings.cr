# A C function's NULL is kept in an object, through an array and a hash, while the collector runs.
class Setting
  getter name : String
  getter text : UInt8*

  def initialize(@name, @text)
  end
end

@[NoInline]
def read_setting(name)
  text = LibC.getenv(name) # origin
  Setting.new(name, text)
end

settings = ["PATH", "NO_SUCH_SETTING"].map { |name| read_setting(name) }
by_name = settings.to_h { |setting| {setting.name, setting} }
words = (1..100_000).map { |i| "word #{i}" }
puts words.size
by_name.each_value { |setting| puts setting.text.value }
