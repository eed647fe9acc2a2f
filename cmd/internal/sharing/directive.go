package sharing

import (
	"go/ast"
	"go/token"
	"strings"
)

const directive = "//mpjvet:ignore"

// Directives holds the lines on which the user wants no report.
type Directives map[line]bool

type line struct {
	file   string
	number int
}

// Add notes a file's directives. One silences its own line or, if it stands alone, the next.
func (d Directives) Add(fset *token.FileSet, file *ast.File) {
	var hasCode map[int]bool
	for _, group := range file.Comments {
		for _, c := range group.List {
			if !strings.HasPrefix(c.Text, directive) {
				continue
			}
			if hasCode == nil {
				hasCode = linesWithCode(fset, file)
			}
			at := fset.Position(c.Pos())
			if !hasCode[at.Line] {
				at.Line++
			}
			d[line{at.Filename, at.Line}] = true
		}
	}
}

func linesWithCode(fset *token.FileSet, file *ast.File) map[int]bool {
	lines := map[int]bool{}
	for n := range ast.Preorder(file) {
		if id, ok := n.(*ast.Ident); ok {
			lines[fset.Position(id.Pos()).Line] = true
		}
	}
	return lines
}

// Silence reports whether a directive covers the position.
func (d Directives) Silence(at token.Position) bool { return d[line{at.Filename, at.Line}] }
