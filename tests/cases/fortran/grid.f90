module grid
  implicit none
  integer, pointer :: cell => null()
contains
  subroutine store(n)
    integer, value :: n
    cell = n !@ grid::store n=42
  end subroutine

  subroutine sweep(step)
    integer, intent(in) :: step
    call store(step + 1) !@ grid::sweep step=41
  end subroutine
end module

program simulate
  use grid
  call sweep(41) !@ simulate
end program
