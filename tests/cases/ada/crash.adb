pragma Interrupt_State (SIGABRT, System); -- or the runtime makes it an exception

procedure Crash is
   procedure C_Abort with Import, Convention => C, External_Name => "abort";

   package Ledger is
      procedure Post (Amount : Integer);
   end Ledger;

   package body Ledger is
      procedure Post (Amount : Integer) is
      begin
         if Amount > 10 then
            C_Abort; -- @ crash.ledger.post amount=42
         end if;
      end Post;
   end Ledger;
begin
   Ledger.Post (42); -- @ crash
end Crash;
