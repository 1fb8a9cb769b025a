Option Explicit

Private Const BAD_INPUT As Long = 2
Private Const SECONDS_TO_START As Long = 120

Private pendingFlags As String
Private lastMessage As String
Private lastCode As Long
Private hasStarted As Boolean
Private hasEnded As Boolean

' Each button only starts Python. Nothing from the workbook goes into the command.

Public Sub OpenOptimiser(control As IRibbonControl)
    Launch "optimise"
End Sub

Public Sub SolveNow(control As IRibbonControl)
    Launch "solve"
End Sub

Public Sub OpenDiscovery(control As IRibbonControl)
    Launch "discover"
End Sub

Public Sub OpenSamples(control As IRibbonControl)
    Launch "samples"
End Sub

Public Sub OpenHelp(control As IRibbonControl)
    Launch "help"
End Sub

Private Sub Launch(ByVal button As String)
    RunPython "import sheetevolve.excel.launcher as launcher;launcher.launch('" & button & "')"
End Sub

' For macros. Python fetches the flags with TakeFlags, so they are never part of a command.

Public Function SheetEvolveSolve(Optional ByVal flags As String = "") As Long
    pendingFlags = flags
    lastCode = BAD_INPUT
    lastMessage = "Python did not start. In a terminal, run: sheetevolve addin doctor"
    hasStarted = False
    hasEnded = False
    RunPython "import sheetevolve.cli.macro as macro;macro.main()"
    #If Mac Then
        ' Here RunPython returns at once.
        Dim deadline As Date
        deadline = DateAdd("s", SECONDS_TO_START, Now)
        Do While Not hasEnded And (hasStarted Or Now < deadline)
            DoEvents
        Loop
    #End If
    SheetEvolveSolve = lastCode
End Function

Public Function SheetEvolveMessage() As String
    SheetEvolveMessage = lastMessage
End Function

Public Function TakeFlags() As String
    hasStarted = True
    TakeFlags = pendingFlags
End Function

Public Sub GiveOutcome(ByVal code As Long, ByVal message As String)
    lastCode = code
    lastMessage = message
    hasEnded = True
End Sub

' Python calls these three on macOS, where AppleScript can neither save a copy nor reach AutoSave.

Public Sub SaveSnapshot(ByVal bookName As String, ByVal copyPath As String)
    Application.Workbooks(bookName).SaveCopyAs copyPath
End Sub

Public Function SavesItself(ByVal bookName As String) As Boolean
    Dim book As Object
    Set book = Application.Workbooks(bookName)
    On Error Resume Next ' older versions have no AutoSave
    SavesItself = book.AutoSaveOn
End Function

Public Sub LetSaveItself(ByVal bookName As String, ByVal switchedOn As Boolean)
    Dim book As Object
    Set book = Application.Workbooks(bookName)
    book.AutoSaveOn = switchedOn
End Sub
